-- An ordinary Lua job: makes a web server's log, parses it, groups it by user and writes JSON.
local function encode(value)
  if type(value) == "string" then return string.format("%q", value) end
  if type(value) ~= "table" then return tostring(value) end
  local parts = {}
  if #value > 0 then
    for index, item in ipairs(value) do parts[index] = encode(item) end
    return "[" .. table.concat(parts, ",") .. "]"
  end
  for key, item in pairs(value) do parts[#parts + 1] = encode(key) .. ":" .. encode(item) end
  table.sort(parts)
  return "{" .. table.concat(parts, ",") .. "}"
end

local function one_day(day)
  local lines = {}
  for n = 1, 10000 do
    lines[n] = string.format("user%d GET /shop/%d/item/%d 200 %d", n % 500, day, n, n * 7919 % 5000)
  end
  local users = {}
  for line in table.concat(lines, "\n"):gmatch("[^\n]+") do
    local name, method, path, size = line:match("^(%w+) (%u+) (%S+) %d+ (%d+)$")
    local steps = {}
    for step in path:gmatch("[^/]+") do steps[#steps + 1] = step end
    users[name] = users[name] or {}
    table.insert(users[name], { method = method, steps = steps, size = tonumber(size) })
  end
  for _, visits in pairs(users) do
    table.sort(visits, function(a, b) return a.size < b.size end)
  end
  return encode(users)
end

local total = 0
for day = 1, 4 do total = total + #one_day(day) end
print(total .. " bytes of JSON")
