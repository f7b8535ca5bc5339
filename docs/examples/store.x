typedef string store_text<1024>;

struct store_entry {
    store_text key;
    store_text value;
};

program STORE {
    version STORE_V1 {
        void STORE_PUT(store_entry) = 1;
        /* The caller then hears the key's value, now and after changes, through WATCHER. */
        void STORE_WATCH(store_text) = 2;
    } = 1;
} = 0x20000102;

program WATCHER {
    version WATCHER_V1 {
        void WATCHER_CHANGED(store_entry) = 1;
    } = 1;
} = 0x20000103;
