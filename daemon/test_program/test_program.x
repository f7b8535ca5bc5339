/*
 * The program that rdmarpcd serves for rdmarpc ping, echo and bench.
 *
 * READ and WRITE work on a fixed file of TEST_MAX_DATA + TEST_SLACK bytes, which both ends can
 * compute (see test_file.h), so that every transfer can be checked.
 *
 * Binding to RPC-over-RDMA: each field named "data" may travel in a chunk, and nothing else.
 */

const TEST_MAX_DATA = 16777216;
const TEST_SLACK = 65536;
const TEST_MAX_DELAY_MS = 60000;

struct test_echo_message {
    opaque data<TEST_MAX_DATA>;
    unsigned hyper tag;
};

struct test_read_args {
    unsigned hyper offset;
    unsigned int count;
};

struct test_read_result {
    opaque data<TEST_MAX_DATA>;
    bool eof;
};

struct test_write_args {
    unsigned hyper offset;
    opaque data<TEST_MAX_DATA>;
    bool check_all;             /* If not, only the first and last 8 bytes are compared. */
};

struct test_write_result {
    unsigned int count;
    bool matches;               /* The data equals the file's at that offset. */
};

struct test_attributes {
    unsigned hyper id;
    unsigned hyper size;
    unsigned int uid;           /* The caller's; 65534 under AUTH_NONE. */
    unsigned int gid;
};

program RDMARPC_TEST {
    version RDMARPC_TEST_V1 {
        void TEST_NULL(void) = 0;
        test_echo_message TEST_ECHO(test_echo_message) = 1;
        test_read_result TEST_READ(test_read_args) = 2;
        test_write_result TEST_WRITE(test_write_args) = 3;
        test_attributes TEST_STAT(unsigned hyper) = 4;
        /* Answers, from another thread, after that many milliseconds. */
        unsigned int TEST_DELAY(unsigned int) = 5;
    } = 1;
} = 0x20524d41;
