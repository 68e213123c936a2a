-- Encodes and decodes a list of orders with dkjson (the package lua-dkjson).
local json = require("dkjson")

local orders = {}
for i = 1, 200 do
  local items = {}
  for j = 1, i % 5 + 1 do
    items[j] = { sku = "A-" .. i * j, count = j, price = i * 0.25 }
  end
  orders[i] = { id = i, paid = i % 3 > 0, note = 'a "note"\n' .. i, items = items }
end

local sum = 0
for _ = 1, 100 do
  local text = json.encode(orders)
  for _, order in ipairs(json.decode(text)) do
    sum = sum + order.id + #order.items + #order.note
  end
  sum = sum + #text
end
print(sum)
