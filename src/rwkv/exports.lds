{
  global: rwkv_*;
  local: *;
};
