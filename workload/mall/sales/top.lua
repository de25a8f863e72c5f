-- Raises the scores in the sorted set KEYS[1] to the pairs of score and member ARGV[3...], and cuts it to
-- the highest ARGV[2]. Its TTL ARGV[1] is never renewed, so that it is rebuilt now and then.
redis.call('ZADD', KEYS[1], 'GT', unpack(ARGV, 3))
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -ARGV[2] - 1)
if redis.call('TTL', KEYS[1]) < 0 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end
return 1
