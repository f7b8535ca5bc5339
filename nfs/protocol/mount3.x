/* MOUNT version 3 (RFC 1813, appendix I), with type names that do not clash with version 1's. */

typedef opaque fhandle3<64>;
typedef string dirpath3<1024>;
typedef string hostname3<255>;

/* The status is a mountstat3, whose values are those of nfsstat3. */
struct mountres3_ok { fhandle3 fhandle; int auth_flavors<64>; };
union mountres3 switch (unsigned status) { case 0: mountres3_ok ok; default: void; };

struct mountbody3 { hostname3 hostname; dirpath3 directory; mountbody3 *next; };
typedef mountbody3 *mountlist3;

struct groupnode3 { hostname3 name; groupnode3 *next; };
struct exportnode3 { dirpath3 directory; groupnode3 *groups; exportnode3 *next; };
typedef exportnode3 *exports3;

program MOUNT_PROGRAM {
  version MOUNT_V3 {
    void MOUNTPROC3_NULL(void) = 0;
    mountres3 MOUNTPROC3_MNT(dirpath3) = 1;
    mountlist3 MOUNTPROC3_DUMP(void) = 2;
    void MOUNTPROC3_UMNT(dirpath3) = 3;
    void MOUNTPROC3_UMNTALL(void) = 4;
    exports3 MOUNTPROC3_EXPORT(void) = 5;
  } = 3;
} = 100005;
