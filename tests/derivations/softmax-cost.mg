theta: numClasses x inputSize
data: inputSize x numCases
groundTruth: numClasses x numCases onehot
lambda: scalar positive
M = theta*data;
M = bsxfun(@minus, M, max(M, [], 1));
p = exp(M);
p = bsxfun(@rdivide, p, sum(p));
cost = -1/numCases * groundTruth(:)' * log(p(:)) + lambda/2 * sum(theta(:).^2);
thetagrad = -1/numCases * (groundTruth - p) * data' + lambda * theta;
dcost/dtheta = thetagrad
