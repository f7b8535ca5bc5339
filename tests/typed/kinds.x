/* Every construct of the XDR language, and the shapes that an attacker likes. */
const KIND_SMALL = 3;

enum kind_colour { KIND_RED = 1, KIND_GREEN, KIND_DARK = -5 };
typedef opaque kind_key[6];
typedef string kind_name<>;
typedef int kind_numbers<>;

union kind_shape switch (kind_colour colour) {
case KIND_RED:
case KIND_GREEN:
    double radius;
case KIND_DARK:
    void;
};

struct kind_list {
    kind_name name;
    kind_list *next;
};

struct kind_tree {
    kind_tree *left;
    int value;
};

union kind_wide switch (bool present) {
case TRUE:
    opaque block[65536];
default:
    void;
};
typedef kind_wide kind_wides<>;

struct kind_all {
    char c;
    unsigned short s;
    long l;
    unsigned u;
    hyper h;
    uint64_t big;
    float f;
    bool flag;
    kind_key key;
    opaque bytes<>;
    string text<KIND_SMALL>;
    kind_shape shapes[2];
    kind_numbers numbers;
    kind_name names<KIND_SMALL>;
    int *maybe;
    struct kind_list *list;
    netobj object;
};

struct kind_pair {
    opaque first<20000>;
    kind_name second;
};

program KINDS {
    version KINDS_V1 {
        kind_all KIND_ALL(kind_all) = 1;
        kind_list KIND_LIST(kind_list) = 2;
        void KIND_TREE(kind_tree) = 3;
        void KIND_WIDES(kind_wides) = 4;
        kind_pair KIND_PAIR(kind_pair) = 5;
        string DELETE(kind_key) = 6;
    } = 1;
} = 0x20000200;
