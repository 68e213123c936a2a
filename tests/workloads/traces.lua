-- Gives LuaJIT cause for each thing that it can do with a trace.
local function half(x) return x * 0.5 end

local function branchy(n)
  local sum = 0
  for i = 1, n do
    if i % 3 == 0 then sum = sum + half(i) elseif i % 7 == 0 then sum = sum - 1 end
  end
  return sum
end

local function closures(n)
  local last
  for i = 1, n do last = function() return i end end
  return last()
end

local function texts(n)
  local words, point = {}, nil
  for i = 1, n do
    point = { x = i, y = math.floor(i / 4) }
    words[i % 8 + 1] = ("line\t" .. point.x .. string.char(65 + point.y % 26)):upper()
    words[9] = string.gsub(words[1] or "", "LINE", "")
  end
  return #words
end

local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

local function rarely(n)
  for i = 1, n do
    if i % 100 == 0 then n = n + 0 end
  end
end

local function untraceable_branch(n)
  local last
  for i = 1, n do
    if i % 50 == 0 then last = function() return i end end
  end
  return last()
end

print(branchy(5000), closures(200000), texts(2000), fib(18), untraceable_branch(5000))
jit.flush()
jit.opt.start("hotexit=200")
rarely(15050)
os.exit(0)
