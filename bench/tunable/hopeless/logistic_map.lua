-- No setting helps: one small loop, compiled at once, in which each step waits for the last.
local x = 0.3
for _ = 1, 2.5e7 do
  x = 3.9 * x * (1 - x)
end
print(x)
