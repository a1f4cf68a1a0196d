-- Commits one batch of turns for a partition, or nothing.
--
-- KEYS  1 partition, 2 outbox, 3 timers, 4 ballots, then the indexes and cases that the batch names by position
-- ARGV  1 fencing token, 2 commit number, 3 inbox offset, 4 outbox entries that are now published,
--       5 new outbox entry or "", 6 "1" if the owner is leaving, 7 the batch as JSON,
--       8 a line for each field that the batch names: its value, or "null" to delete it
-- Gives "ok", "fenced" (another owner), "lost" (Redis went back in time, which halts the partition)
--       or "conflict" (a revision differs)
--
-- Values are opaque strings here. An error does not roll back, so all checks come before the first write.
local number = tonumber(ARGV[2])
local stored = redis.call("HMGET", KEYS[1], "fence", "commits", "halted")
local stored_number = tonumber(stored[2] or "0")
if stored[3] then return "lost" end
if stored_number < number - 1 then
  redis.call("HSET", KEYS[1], "halted", "Redis has commit " .. (stored[2] or "0") .. " and was sent " .. ARGV[2])
  return "lost"
end
if stored[1] ~= ARGV[1] then return "fenced" end
if stored_number >= number then return "ok" end -- sent again after its reply was dropped

local batch = cjson.decode(ARGV[7])
local KEY, ID, REVISION, FIELDS, TIMER, LEAVES, ENTERS, SINCE, KEEP_FOR = 1, 2, 3, 4, 5, 6, 7, 8, 9
local REPLACES = -1 -- in place of a revision: the stored case is past its retention
local CHUNK = 4000 -- unpack() has a limit of 8000

for _, case in ipairs(batch.cases) do
  if case[REVISION] ~= REPLACES
    and tonumber(redis.call("HGET", KEYS[case[KEY]], "#") or "0") ~= case[REVISION] then
    return "conflict"
  end
end

local function call_in_chunks(command, key, arguments)
  for first = 1, #arguments, CHUNK do
    redis.call(command, key, unpack(arguments, first, math.min(first + CHUNK - 1, #arguments)))
  end
end

local removals, additions = {}, {}
local function note(changes, key, first, second)
  local list = changes[key] or {}
  changes[key] = list
  list[#list + 1] = first
  list[#list + 1] = second
end

local lines, position, find, sub = ARGV[8], 1, string.find, string.sub
local function writes_and_deletes(case)
  local writes, deletes, count = { "#", string.format("%d", math.max(case[REVISION], 0) + 1) }, {}, 2
  local fields = case[FIELDS]
  for index = 1, #fields do
    local line_end = find(lines, "\n", position, true)
    local value = sub(lines, position, line_end - 1)
    position = line_end + 1
    if value == "null" then
      deletes[#deletes + 1] = fields[index]
    else
      writes[count + 1], writes[count + 2], count = fields[index], value, count + 2
    end
  end
  return writes, deletes
end

redis.call("HSET", KEYS[1], "commits", ARGV[2], "offset", ARGV[3], "released", ARGV[6])
for _, case in ipairs(batch.cases) do
  local key, writes, deletes = KEYS[case[KEY]], writes_and_deletes(case)
  if case[REVISION] == REPLACES then redis.call("UNLINK", key) end
  call_in_chunks("HSET", key, writes) -- item states, quorum counters, context and seen ids alike
  call_in_chunks("HDEL", key, deletes)
  if case[TIMER] == "none" then
    note(removals, 3, case[ID])
  elseif case[TIMER] ~= "" then
    note(additions, 3, case[TIMER], case[ID])
  end
  if case[LEAVES] ~= 0 then note(removals, case[LEAVES], case[ID]) end
  if case[ENTERS] ~= 0 then note(additions, case[ENTERS], case[SINCE], case[ID]) end
  if case[KEEP_FOR] == "ever" then
    redis.call("PERSIST", key)
  elseif case[KEEP_FOR] ~= "" then
    redis.call("PEXPIRE", key, case[KEEP_FOR])
  end
end
for _, ballot in ipairs(batch.ballots) do
  local id, opened = ballot[1], ballot[2]
  if opened == "none" then note(removals, 4, id) else note(additions, 4, opened, id) end
end
for _, timer in ipairs(batch.retimed) do
  local id, due = timer[1], timer[2]
  if due == "none" then note(removals, 3, id) else note(additions, 3, due, id) end
end
for key, members in pairs(removals) do call_in_chunks("ZREM", KEYS[key], members) end
for key, members in pairs(additions) do call_in_chunks("ZADD", KEYS[key], members) end
for _, index in ipairs(batch.ended_indexes) do
  redis.call("ZREMRANGEBYSCORE", KEYS[index[1]], "-inf", index[2])
  redis.call("PEXPIRE", KEYS[index[1]], index[3])
end
if ARGV[4] ~= "0" then redis.call("LTRIM", KEYS[2], ARGV[4], -1) end
if ARGV[5] ~= "" then redis.call("RPUSH", KEYS[2], ARGV[5]) end
return "ok"
