/* What rpcgen takes beyond RFC 4506, and replies whose bulk items vary. */
%#include <rpc/auth_sys.h>
%#include <rpc/rpcb_prot.h>
%typedef struct authsys_parms authsys_parms;

const private = 4;
enum virtual { this = 1, friend = 2 };
typedef int at;

struct template {
    string export<private>;
    int export_;
    opaque new<private>;
    at at;
    at later;
    virtual class;
    template *operator;
};

union wide switch (hyper using) {
case 0x100000001:
    int high;
case 1:
    void;
};

struct borrowed {
    rpcprog_t prog;
    authsys_parms who;
    struct netbuf address;
    struct opaque_auth auth;
    rpcb entries<>;
    wide choice;
    template words;
};

typedef opaque block<>;
typedef string link_text<1024>;

union step switch (int op) {
case 1:
    block data;
case 2:
    link_text target;
default:
    void;
};
typedef step steps<>;
typedef char tag[3];

program DIALECT {
    version DIALECT_V1 {
        borrowed MIRROR(borrowed) = 1;
        string JOIN(string left<8>, int, tag namespace) = 2;
        steps COMPOUND(steps) = 3;
        int LENGTH(string name) = 4;
        string MOTTO() = 5;
    } = 1;
} = 0x20000201;
