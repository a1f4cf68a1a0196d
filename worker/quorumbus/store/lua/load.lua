-- Reads cases in one round trip.
--
-- KEYS  the cases
-- Gives position, fields, position, fields... for those that exist
local found = {}
for position, key in ipairs(KEYS) do
  local fields = redis.call("HGETALL", key)
  if #fields > 0 then
    found[#found + 1] = position
    found[#found + 1] = fields
  end
end
return found
