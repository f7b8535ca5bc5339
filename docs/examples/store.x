typedef string store_text<1024>;

struct store_entry {
    store_text key;
    store_text value;
};

program STORE {
    version STORE_V1 {
        void STORE_PUT(store_entry) = 1;
        /* Gives the key's value now. The caller then hears of each change, through WATCHER. */
        store_text STORE_WATCH(store_text) = 2;
    } = 1;
} = 0x20000102;

program WATCHER {
    version WATCHER_V1 {
        void WATCHER_CHANGED(store_entry) = 1;
    } = 1;
} = 0x20000103;
