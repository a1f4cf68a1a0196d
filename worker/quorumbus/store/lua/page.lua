-- Reads one page from each of a partition's indexes, however many members share a score.
--
-- KEYS  the indexes
-- ARGV  1 page size, 2 "1" for ascending order, 3 score and 4 member that the last page ended at, or "" and "",
--       5 highest score, then the lowest score for each index
-- Gives member, score, member, score... for each index
local size, ascending, last_score, last_member = tonumber(ARGV[1]), ARGV[2] == "1", ARGV[3], ARGV[4]

-- As Redis orders members. Lua's own `<` follows the server's locale.
local function precedes(left, right)
  for position = 1, math.min(#left, #right) do
    local a, b = left:byte(position), right:byte(position)
    if a ~= b then return a < b end
  end
  return #left < #right
end

-- The rank at which the last page stopped, whether or not its last member is still there.
local function boundary(key)
  local low = redis.call("ZCOUNT", key, "-inf", "(" .. last_score)
  local high = redis.call("ZCOUNT", key, "-inf", last_score)
  while low < high do
    local middle = math.floor((low + high) / 2)
    local member = redis.call("ZRANGE", key, middle, middle)[1]
    if precedes(member, last_member) or (ascending and member == last_member) then
      low = middle + 1
    else
      high = middle
    end
  end
  return low
end

local function page(key, lowest)
  if redis.call("EXISTS", key) == 0 then return {} end
  local first = redis.call("ZCOUNT", key, "-inf", "(" .. lowest)
  local past = redis.call("ZCOUNT", key, "-inf", ARGV[5])
  if ascending then
    if last_score ~= "" then first = math.max(first, boundary(key)) end
    past = math.min(past, first + size)
  else
    if last_score ~= "" then past = math.min(past, boundary(key)) end
    first = math.max(first, past - size)
  end
  if first >= past then return {} end
  return redis.call("ZRANGE", key, first, past - 1, "WITHSCORES")
end

local pages = {}
for position, key in ipairs(KEYS) do pages[position] = page(key, ARGV[5 + position]) end
return pages
