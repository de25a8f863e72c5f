-- Adds the hashes in ARGV to the filter and to the draft, where they exist. An id counts only if it
-- sets a new bit, so a repeated call changes nothing.
for _, key in ipairs({ FILTER, DRAFT }) do
  local h = read(key)
  if h then
    for at = 1, #ARGV, 2 do
      local new, start, step = 0, tonumber(ARGV[at]), tonumber(ARGV[at + 1])
      for i = 0, h.hashes - 1 do
        new = math.max(new, 1 - redis.call('SETBIT', key, position(h, start, step, i), 1))
      end
      h.ids, h.entries = h.ids + new, h.entries + new
    end
    write(key, h)
  end
end
return 1
