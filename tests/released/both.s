INPUT  A int8 3x4
INPUT  v int8 4
OUTPUT y int32 3
CMD SET.ARRAY i_bound, 3
CMD SET.ARRAY k_bound, 3
CMD SET.ARRAY.ADD k_bound, 1
CMD SET.ARRAY.BASE A_address, A
CMD SET.ARRAY A_stride0, 4
CMD SET.ARRAY A_stride1, 1
CMD SET.ARRAY.BASE x_address, v
CMD SET.ARRAY x_stride0, 1
CMD SET.ARRAY.BASE y_address, y
CMD SET.ARRAY y_stride0, 4
CMD MMA &write=0
CMD SET.ROPE batch, 1
CMD @P0 ROPE &read=1
CMD WAKE &wait=0
