-- Unlinks KEYS[1] if it still breaks a limit, and says what it did.
-- ARGV: its type; the command for its length; the limits on its length and its memory, 0 for none; how
-- many elements to sample; the least that a sample takes, or 0 if the server's sizes are exact; and the
-- least that an element takes.
local key, kind = KEYS[1], ARGV[1]
local maxLength, maxSize, samples, sampleBytes, elementBytes =
  tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
if redis.call('TYPE', key).ok ~= kind then
  return 'changed'
end

local length = redis.call(ARGV[2], key)
if maxLength == 0 or length <= maxLength then
  if maxSize == 0 then
    return 'changed'
  end
  local size = redis.call('MEMORY', 'USAGE', key, 'SAMPLES', samples)
  -- An answer too small to hold the samples has covered every element.
  local exact = sampleBytes == 0 or kind == 'string' or length <= samples or size < samples * sampleBytes
  if exact and size <= maxSize then
    return 'changed'
  end
  -- Only a proven lower bound justifies a delete: see Key.ProvenBytes.
  if not exact and math.min(size, math.max(math.floor(size * samples / length), length * elementBytes)) <= maxSize then
    return 'unproven'
  end
end

if consumed(kind) then
  return 'consumed'
end
redis.call('UNLINK', key)
return 'done'
