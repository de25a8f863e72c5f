-- Unlinks KEYS[1] if it still breaks a limit, and says what it did.
-- ARGV: its type; the limits on its length and its memory, 0 for none; how many elements to sample; the
-- least that a sample takes, or 0 if the server's sizes are exact; and the least that an element takes.
local kind = ARGV[1]
local maxLength, maxSize, samples, sampleBytes, elementBytes =
  tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
if redis.call('TYPE', KEYS[1]).ok ~= kind then
  return 'changed'
end

-- The caller writes the type's own command here, as some proxies accept only a literal one.
local length = redis.call('LENGTH_COMMAND', KEYS[1])
if maxLength == 0 or length <= maxLength then
  if maxSize == 0 then
    return 'changed'
  end
  local size = redis.call('MEMORY', 'USAGE', KEYS[1], 'SAMPLES', samples)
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
redis.call('UNLINK', KEYS[1])
return 'done'
