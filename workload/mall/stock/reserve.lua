-- ARGV[3] is the hold's lease in milliseconds, and the rest are the buyers' quantities.
-- Returns one letter for each buyer, or '' if the ledger must be read first.
local function writeHold(units, verdicts)
  redis.call('HSET', KEYS[2], hold, integer(now + ARGV[3]) .. ' ' .. integer(units) .. ' ' .. verdicts)
end

local state, held, anyHold = load()
if (state[hold] or '') ~= '' then return state[hold] end -- The reply was lost, and the client asks again.
if not state['until'] or state['until'] <= now then
  -- The first to find this starts afresh. With no version to beat, a database that was restored from a
  -- backup is believed too.
  if state['until'] or not anyHold then redis.call('DEL', KEYS[2]) end
  writeHold(0, '')
  redis.call('PEXPIRE', KEYS[2], ARGV[1])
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
  writeHold(taken, verdicts)
  writeUnitsOnSale(free)
end
return verdicts
