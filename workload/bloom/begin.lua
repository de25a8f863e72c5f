-- Starts a rebuild, or returns 0 if another is running or has just supplied the missing filter.
-- ARGV: the build's name, the lease's milliseconds, bits, hashes, capacity, rate, and 1 if the filter was missing.
local running, current = readDraft(), replid()
if running and running.replid == current then
  return running.build == ARGV[1] and 1 or 0
end
local filter = ARGV[7] == '1' and readFilter()
if filter and filter.replid == current then
  return 0
end
local h = {
  replid = current, build = ARGV[1], bits = tonumber(ARGV[3]), hashes = tonumber(ARGV[4]),
  capacity = tonumber(ARGV[5]), rate = tonumber(ARGV[6]), ids = 0, entries = 0,
}
-- Redis refuses a script for want of memory only at its first write, so that must be one that needs some.
redis.call('SET', KEYS[2], '', 'PX', ARGV[2])
redis.call('UNLINK', KEYS[3])
redis.call('SETBIT', KEYS[2], string.format('%.0f', HEADER * 8 + h.bits - 1), 0)
redis.call('SETRANGE', KEYS[2], 0, format(h))
return 1
