-- Pushes each of ARGV[3...] that is not there yet onto the list KEYS[1], cuts that to ARGV[2] entries
-- and gives it the TTL ARGV[1].
for i = 3, #ARGV do
  if not redis.call('LPOS', KEYS[1], ARGV[i]) then redis.call('LPUSH', KEYS[1], ARGV[i]) end
end
redis.call('LTRIM', KEYS[1], 0, ARGV[2] - 1)
return redis.call('EXPIRE', KEYS[1], ARGV[1])
