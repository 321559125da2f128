function results = minigraph_calls(folder, name, args, varying, changes, count, outputs, edits)
  % Call the user's function count times. Each call replaces args(varying) from changes.
  % edits has the texts of functions that stand in for the user's: one list for all the calls, or
  % one for each. In that case a call that fails gives empty results.
  crash_dumps_octave_core(false);  % or Octave would leave a file behind when it is stopped
  previous = cd(char(folder));
  unwind_protect
    clear('-f', name);  % the file may have been edited, or be another of the same name
    results = cell(1, count * outputs);
    is_trial = numel(edits) > 1;
    defined = {};
    for k = 0:count - 1
      args(varying) = changes(k * numel(varying) + (1:numel(varying)));
      rand('state', 0);
      randn('state', 0);
      try
        if k < numel(edits)
          defined = minigraph_define(char(edits{k + 1}), defined);
        end
        [results{k * outputs + (1:outputs)}] = feval(name, args{:});
      catch failure
        if ~is_trial
          rethrow(failure);
        end
      end
    end
    for k = find(cellfun(@issparse, results))
      results{k} = full(results{k});
    end
  unwind_protect_cleanup
    minigraph_define('', defined);
    cd(previous);
  end_unwind_protect
end

function names = minigraph_define(texts, old)
  % The texts are parted by form feeds. The functions that were defined before are forgotten.
  names = regexp(texts, '(?:^|\f)function\s*(?:[^=(\n]*=)?[\s.]*(\w+)', 'tokens');
  names = [names{:}];
  for name = setdiff(old, [names, {''}])(:)'
    clear('-f', name{1});
  end
  for text = ostrsplit(texts, "\f")
    eval(text{1});
  end
end
