-- KEYS[1] is a hash with the `next` id and the `end` of its block. Takes ARGV[1] ids and returns the
-- first, or 0 if the block has too few. A repeated call wastes ids, and does no other harm.
local block = redis.call('HMGET', KEYS[1], 'next', 'end')
if not block[1] or not block[2] or block[1] + ARGV[1] > tonumber(block[2]) then return 0 end
return redis.call('HINCRBY', KEYS[1], 'next', ARGV[1]) - ARGV[1]
