-- Appends the batch ARGV[1] to the list KEYS[1] and gives it the TTL ARGV[3], unless the list has ARGV[2]
-- batches already. The database knows a batch that is appended twice by its id.
if redis.call('LLEN', KEYS[1]) >= tonumber(ARGV[2]) then
  return redis.error_reply('the views in Redis are not being flushed to the database')
end
redis.call('RPUSH', KEYS[1], ARGV[1])
return redis.call('EXPIRE', KEYS[1], ARGV[3])
