from .blocks import block_length as block_length, t_interval as t_interval
