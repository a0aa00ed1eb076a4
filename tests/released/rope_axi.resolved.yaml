name: rope_axi
rope:
  dtype: bf16
  head_dim: 128
  lanes: 4
  style: neox
  rotary_offset: 0
  rounding: bang
  shape: {batch: 2, seq: 4, heads: 8}
  theta: 100000.0
  inverse: false
  cores: 1
  buffer_bytes: 256
interface: axi
bus:
  width: 128
  address_bits: 32
  id_bits: 4
  max_burst: 256
