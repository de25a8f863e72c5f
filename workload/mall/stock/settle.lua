-- Ends the caller's hold, if it has one, and takes in the ledger's units ARGV[4] at version ARGV[5],
-- unless a later version is known. ARGV[3] is how long they are trusted, in milliseconds.
redis.call('HDEL', KEYS[2], hold)
local state, held = load()
if tonumber(ARGV[5]) >= (state.version or 1) then
  state.units = tonumber(ARGV[4])
  redis.call('HSET', KEYS[2], 'units', ARGV[4], 'version', ARGV[5], 'until', whole(now + ARGV[3]))
end
if state.units then publish(state.units - held) end
return 1
