-- Comes before each action's script, with the protections that can be checked atomically.

-- Reports whether KEYS[1], of the given type, is a stream that consumer groups read.
local function consumed(kind)
  return kind == 'stream' and #redis.call('XINFO', 'GROUPS', KEYS[1]) > 0
end
