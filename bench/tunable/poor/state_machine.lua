-- Too many side traces: a dispatch loop has more handlers than maxside lets one loop reach.
local HANDLER = [[
  local bxor, rol = bit.bxor, bit.rol
  return function(state, word)
    state = bxor(rol(state, %d), word)
    state = bxor(rol(state, 5), state + %d)
    return bxor(rol(state, 11), word + 1)
  end
]]

local handlers = {}
for i = 1, 200 do
  handlers[i] = assert(loadstring(HANDLER:format(i % 31 + 1, i)))()
end

local state = 1
for word = 1, 200000 do
  state = handlers[word % #handlers + 1](state, word)
end
print(state)
