-- The cache is flushed again and again: more hot loops than maxtrace and maxmcode have room for.
local KERNEL = [[
  local samples = ...
  local sum = 0
  for i = 1, #samples do
    sum = sum + math.floor(samples[i] * %d / 16) + math.abs(samples[i] - %d)
  end
  return sum
]]

local kernels, samples = {}, {}
for i = 1, 1100 do
  kernels[i] = assert(loadstring(KERNEL:format(i, i % 97)))
end
for i = 1, 300 do
  samples[i] = i * 31 % 256
end

local checksum = 0
for _ = 1, 8 do
  for _, kernel in ipairs(kernels) do
    checksum = checksum + kernel(samples)
  end
end
print(checksum)
