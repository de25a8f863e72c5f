-- Makes a rebuild the filter, or returns 0 if the rebuild has lost its keys.
-- ARGV: the build's name, how many ids it stands for, the filter's milliseconds.
local h = draft(ARGV[1])
if not h then
  -- A retried call finds its work done.
  h = read(FILTER)
  return h and h.build == ARGV[1] and 1 or 0
end
if redis.call('STRLEN', UPLOAD) ~= redis.call('STRLEN', DRAFT) then
  return 0
end
redis.call('BITOP', 'OR', FILTER, DRAFT, UPLOAD)
h.ids, h.entries = h.ids + ARGV[2], h.entries + ARGV[2]
write(FILTER, h)
redis.call('PEXPIRE', FILTER, ARGV[3])
redis.call('UNLINK', DRAFT, UPLOAD)
return 1
