const BLOCK_MAX = 1048576;

struct block_range {
    unsigned hyper offset;
    unsigned int size;
};

struct block_write_args {
    unsigned hyper offset;
    opaque data<BLOCK_MAX>;
};

union block_read_result switch (int error) {
case 0:
    opaque data<BLOCK_MAX>;
default:
    void;
};

program BLOCKS {
    version BLOCKS_V1 {
        block_read_result BLOCK_READ(block_range) = 1;
        int BLOCK_WRITE(block_write_args) = 2;
    } = 1;
} = 0x20000101;
