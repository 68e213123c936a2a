-- An unroll limit: a small recursion makes temporary vectors, which only inlining removes.
local function blend(points, first, depth, t)
  if depth == 0 then
    return points[first]
  end
  local rest = blend(points, first + 1, depth - 1, t)
  local point = points[first]
  return { x = point.x + rest.x * t, y = point.y + rest.y * t }
end

local coefficients = {}
for i = 1, 7 do
  coefficients[i] = { x = i, y = 1 / i }
end

local sum = 0
for i = 1, 400000 do
  local point = blend(coefficients, 1, 6, i / 400000)
  sum = sum + point.x - point.y
end
print(sum)
