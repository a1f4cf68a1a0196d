-- Lets a partition that lost commits run again from what Redis still has.
--
-- KEYS  1 partition
-- ARGV  1 the commit number that the operator saw, 2 the number to go on from, 3 the new epoch
-- Gives 1, or 0 if the partition has moved since, which is to say that someone else has recovered it
if (redis.call("HGET", KEYS[1], "commits") or "0") ~= ARGV[1] then return 0 end
redis.call("HSET", KEYS[1], "commits", ARGV[2], "epoch", ARGV[3], "fence", ARGV[3])
redis.call("HDEL", KEYS[1], "halted")
return 1
