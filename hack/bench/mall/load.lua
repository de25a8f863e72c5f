-- A script for wrk. Its arguments: the status that every answer should have, the method, the path, the body,
-- and how to choose the number that replaces {n} in a request: "zipf" of so many, or "count" from one
-- number to another, and then from 1 again.
local thread

function setup(only) thread = only end

function init(args)
  local status, choice, n = tonumber(args[1]), args[5], tonumber(args[6])
  local template = wrk.format(args[2], args[3], wrk.headers, args[4] ~= '' and args[4] or nil)
  local before, after = template:match('^(.*){n}(.*)$')
  math.randomseed(os.time())
  if choice == 'zipf' then
    -- Number k comes with a probability of ln(1 + 1/k) / ln(n + 1), which is Zipf's law with exponent 1.
    local range = math.log(n + 1)
    request = function() return before .. math.floor(math.exp(math.random() * range)) .. after end
  elseif choice == 'count' then
    local last = tonumber(args[7])
    request = function()
      n = n + 1
      return before .. ((n - 2) % last + 1) .. after
    end
  else
    request = function() return template end
  end
  -- wrk counts the statuses from 400 on by itself, at no cost, but does not tell them apart.
  if status >= 400 then
    wrong = 0
    response = function(got) if got ~= status then wrong = wrong + 1 end end
  end
end

function done(summary)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.timeout + (thread:get('wrong') or e.status)
  print(string.format('result %d %d %d', summary.requests, summary.duration, failed))
end
