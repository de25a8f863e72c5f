-- Ends the caller's hold, if it has one, and takes in the ledger's units ARGV[4] at version ARGV[5],
-- unless a later version is known. ARGV[3] is how long they are trusted, in milliseconds.
local hadHold = redis.call('HDEL', KEYS[2], hold) == 1
local state, held = load()
local version = tonumber(ARGV[5])
local isCurrent = version >= (state.version or 1)
if isCurrent then
  state.units = tonumber(ARGV[4])
  redis.call('HSET', KEYS[2], 'units', ARGV[4], 'version', ARGV[5])
end
-- A flush may have wiped out a later version. So trust starts only with a caller whose hold has been here
-- since before it read the ledger, and goes on only while the hash lasts.
if state['until'] and isCurrent or not state['until'] and hadHold and version > 0 then
  redis.call('HSET', KEYS[2], 'until', integer(now + ARGV[3]))
end
if state.units then writeUnitsOnSale(state.units - held) end
return 1
