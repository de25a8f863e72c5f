-- Writes the keys numbered ARGV[1] to ARGV[2] - 1, the same every time.
-- ARGV[3] of each 100 are strings, and ARGV[4] is put in every name. On a Cluster, ARGV[5] lists hash tags,
-- one byte each, that this master serves.
local strings, padding, tags = tonumber(ARGV[3]), ARGV[4], ARGV[5]
local text = string.rep('v', 5000)
local kinds = {'HSET', 'HSET', 'HSET', 'HSET', 'HSET', 'HSET', 'RPUSH', 'SADD', 'ZADD'}

local elements = {}
for i = 1, 400 do
  elements[i] = tostring(i % 2 == 1 and i or 'element-' .. i)
end

for i = tonumber(ARGV[1]), tonumber(ARGV[2]) - 1 do
  local tag = ''
  if #tags > 0 then
    tag = '{' .. tags:sub(i % #tags + 1, i % #tags + 1) .. '}'
  end
  local key = 'app:' .. i % 64 .. ':' .. padding .. tag .. i
  -- One key in 199 is large, though within the default limits, so that its memory alone does not clear it.
  local large = i % 199 == 0
  if i % 100 < strings then
    redis.call('SET', key, text:sub(1, large and 5000 or 20 + i % 281))
  else
    redis.call(kinds[i % #kinds + 1], key, unpack(elements, 1, large and 400 or 4 + 2 * (i % 11)))
  end
  if i % 7 < 4 then
    redis.call('EXPIRE', key, 36000 + i % 36000)
  end
end
