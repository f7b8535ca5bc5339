typedef string person<64>;

struct greeting {
    string text<128>;
    unsigned int visitor;
};

program GREETER {
    version GREETER_V1 {
        greeting GREET(person) = 1;
    } = 1;
} = 0x20000100;
