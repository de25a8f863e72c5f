-- ARGV[3] is the hold's lease in milliseconds, and the rest are the buyers' quantities.
-- Returns one letter for each buyer, or '' if the ledger must be read first.
local state, held = load()
if state[hold] then return state[hold] end -- The reply was lost, and the client asks again.
if not state['until'] or state['until'] <= now then
  -- With no version to beat, a database that was restored from a backup is believed too.
  redis.call('HDEL', KEYS[2], 'version')
  return ''
end

local free, taken, verdicts = state.units - held, 0, {}
for i = 4, #ARGV do
  local qty = tonumber(ARGV[i])
  if qty > state.units then
    verdicts[i - 3] = 'S'
  elseif qty > free then
    verdicts[i - 3] = 'C'
  else
    verdicts[i - 3], free, taken = 'G', free - qty, taken + qty
  end
end
verdicts = table.concat(verdicts)
if taken > 0 then
  redis.call('HSET', KEYS[2], hold, whole(now + ARGV[3]) .. ' ' .. whole(taken) .. ' ' .. verdicts)
  publish(free)
end
return verdicts
