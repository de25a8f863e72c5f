-- Renews a rebuild's lease and stores a chunk of its bitmap, or returns 0 if the rebuild has lost its keys.
-- ARGV: the build's name, the lease's milliseconds (0 gives it up), and optionally an offset and a chunk.
if not draft(ARGV[1]) then
  return 0
end
if ARGV[3] then
  -- After an eviction, SETRANGE would put zeros in place of the earlier chunks.
  if redis.call('STRLEN', KEYS[3]) < tonumber(ARGV[3]) then
    return 0
  end
  redis.call('SETRANGE', KEYS[3], ARGV[3], ARGV[4])
end
redis.call('PEXPIRE', KEYS[2], ARGV[2])
redis.call('PEXPIRE', KEYS[3], ARGV[2])
return 1
