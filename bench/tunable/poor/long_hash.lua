-- A trace too long: the rounds of a hash are written out, and pass maxrecord.
local lines = { "local bxor, rol, tobit, blocks = ...", "local a, b = 1, 2", "for i = 1, blocks do" }
for round = 1, 800 do
  lines[#lines + 1] = ("a = tobit(a + rol(b, %d)); b = bxor(b, rol(a, 7), i)"):format(round % 31 + 1)
end
lines[#lines + 1] = "end return bxor(a, b)"

local hash = assert(loadstring(table.concat(lines, "\n")))
print(hash(bit.bxor, bit.rol, bit.tobit, 4000))
