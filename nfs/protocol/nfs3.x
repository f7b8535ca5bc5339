/*
 * NFS version 3 (RFC 1813). The bytes are the RFC's; the types are fewer. Results whose arms agree
 * are structs, equal results share a type, and a union on "set_it" is an optional. Names are
 * opaques, so that a NUL in one gets an NFS error and not GARBAGE_ARGS.
 */

const NFS3_FHSIZE = 64;

typedef opaque nfs_fh3<NFS3_FHSIZE>;
typedef opaque filename3<>;
typedef unsigned hyper verifier3; /* Eight bytes that are only ever compared. */

enum nfsstat3 {
  NFS3_OK = 0,
  NFS3ERR_PERM = 1,
  NFS3ERR_NOENT = 2,
  NFS3ERR_IO = 5,
  NFS3ERR_NXIO = 6,
  NFS3ERR_ACCES = 13,
  NFS3ERR_EXIST = 17,
  NFS3ERR_XDEV = 18,
  NFS3ERR_NODEV = 19,
  NFS3ERR_NOTDIR = 20,
  NFS3ERR_ISDIR = 21,
  NFS3ERR_INVAL = 22,
  NFS3ERR_FBIG = 27,
  NFS3ERR_NOSPC = 28,
  NFS3ERR_ROFS = 30,
  NFS3ERR_MLINK = 31,
  NFS3ERR_NAMETOOLONG = 63,
  NFS3ERR_NOTEMPTY = 66,
  NFS3ERR_DQUOT = 69,
  NFS3ERR_STALE = 70,
  NFS3ERR_REMOTE = 71,
  NFS3ERR_BADHANDLE = 10001,
  NFS3ERR_NOT_SYNC = 10002,
  NFS3ERR_BAD_COOKIE = 10003,
  NFS3ERR_NOTSUPP = 10004,
  NFS3ERR_TOOSMALL = 10005,
  NFS3ERR_SERVERFAULT = 10006,
  NFS3ERR_BADTYPE = 10007,
  NFS3ERR_JUKEBOX = 10008
};

/* Attributes */

enum ftype3 { NF3REG = 1, NF3DIR = 2, NF3BLK = 3, NF3CHR = 4, NF3LNK = 5, NF3SOCK = 6, NF3FIFO = 7 };

struct specdata3 { unsigned specdata1; unsigned specdata2; };
struct nfstime3 { unsigned seconds; unsigned nseconds; };

struct fattr3 {
  ftype3 type;
  unsigned mode;
  unsigned nlink;
  unsigned uid;
  unsigned gid;
  unsigned hyper size;
  unsigned hyper used;
  specdata3 rdev;
  unsigned hyper fsid;
  unsigned hyper fileid;
  nfstime3 atime;
  nfstime3 mtime;
  nfstime3 ctime;
};

struct wcc_attr { unsigned hyper size; nfstime3 mtime; nfstime3 ctime; };

union post_op_attr switch (bool follows) { case TRUE: fattr3 attributes; case FALSE: void; };
union pre_op_attr switch (bool follows) { case TRUE: wcc_attr attributes; case FALSE: void; };
union post_op_fh3 switch (bool follows) { case TRUE: nfs_fh3 handle; case FALSE: void; };

struct wcc_data { pre_op_attr before; post_op_attr after; };

enum time_how { DONT_CHANGE = 0, SET_TO_SERVER_TIME = 1, SET_TO_CLIENT_TIME = 2 };
union set_time3 switch (time_how how) { case SET_TO_CLIENT_TIME: nfstime3 time; default: void; };

struct sattr3 {
  unsigned *mode;
  unsigned *uid;
  unsigned *gid;
  unsigned hyper *size;
  set_time3 atime;
  set_time3 mtime;
};

union GETATTR3res switch (nfsstat3 status) { case NFS3_OK: fattr3 attributes; default: void; };

struct SETATTR3args { nfs_fh3 object; sattr3 new_attributes; nfstime3 *guard; };
struct change3res { nfsstat3 status; wcc_data wcc; };

const ACCESS3_READ = 0x01;
const ACCESS3_LOOKUP = 0x02;
const ACCESS3_MODIFY = 0x04;
const ACCESS3_EXTEND = 0x08;
const ACCESS3_DELETE = 0x10;
const ACCESS3_EXECUTE = 0x20;

struct ACCESS3args { nfs_fh3 object; unsigned access; };
struct ACCESS3resok { post_op_attr attributes; unsigned access; };
union ACCESS3res switch (nfsstat3 status) { case NFS3_OK: ACCESS3resok ok; default: post_op_attr fail; };

/* Data */

struct READLINK3resok { post_op_attr attributes; opaque data<>; };
union READLINK3res switch (nfsstat3 status) { case NFS3_OK: READLINK3resok ok; default: post_op_attr fail; };

struct READ3args { nfs_fh3 file; unsigned hyper offset; unsigned count; };
struct READ3resok { post_op_attr attributes; unsigned count; bool eof; opaque data<>; };
union READ3res switch (nfsstat3 status) { case NFS3_OK: READ3resok ok; default: post_op_attr fail; };

enum stable_how { UNSTABLE = 0, DATA_SYNC = 1, FILE_SYNC = 2 };

struct WRITE3args { nfs_fh3 file; unsigned hyper offset; unsigned count; stable_how stable; opaque data<>; };
struct WRITE3resok { wcc_data wcc; unsigned count; stable_how committed; verifier3 verf; };
union WRITE3res switch (nfsstat3 status) { case NFS3_OK: WRITE3resok ok; default: wcc_data fail; };

struct COMMIT3args { nfs_fh3 file; unsigned hyper offset; unsigned count; };
struct COMMIT3resok { wcc_data wcc; verifier3 verf; };
union COMMIT3res switch (nfsstat3 status) { case NFS3_OK: COMMIT3resok ok; default: wcc_data fail; };

/* Names */

struct diropargs3 { nfs_fh3 dir; filename3 name; };

struct LOOKUP3resok { nfs_fh3 object; post_op_attr attributes; post_op_attr dir_attributes; };
union LOOKUP3res switch (nfsstat3 status) { case NFS3_OK: LOOKUP3resok ok; default: post_op_attr fail; };

enum createmode3 { UNCHECKED = 0, GUARDED = 1, EXCLUSIVE = 2 };
union createhow3 switch (createmode3 mode) {
  case UNCHECKED:
  case GUARDED: sattr3 attributes;
  case EXCLUSIVE: verifier3 verf;
};

struct devicedata3 { sattr3 attributes; specdata3 spec; };
union mknoddata3 switch (ftype3 type) {
  case NF3CHR:
  case NF3BLK: devicedata3 device;
  case NF3SOCK:
  case NF3FIFO: sattr3 attributes;
  default: void;
};

struct CREATE3args { diropargs3 where; createhow3 how; };
struct MKDIR3args { diropargs3 where; sattr3 attributes; };
struct SYMLINK3args { diropargs3 where; sattr3 attributes; opaque data<>; };
struct MKNOD3args { diropargs3 where; mknoddata3 what; };

struct CREATE3resok { post_op_fh3 object; post_op_attr attributes; wcc_data dir_wcc; };
union CREATE3res switch (nfsstat3 status) { case NFS3_OK: CREATE3resok ok; default: wcc_data fail; };

struct RENAME3args { diropargs3 from; diropargs3 to; };
struct RENAME3res { nfsstat3 status; wcc_data fromdir_wcc; wcc_data todir_wcc; };

struct LINK3args { nfs_fh3 file; diropargs3 link; };
struct LINK3res { nfsstat3 status; post_op_attr attributes; wcc_data linkdir_wcc; };

/* Directories */

struct READDIR3args { nfs_fh3 dir; unsigned hyper cookie; verifier3 cookieverf; unsigned count; };
struct entry3 { unsigned hyper fileid; filename3 name; unsigned hyper cookie; entry3 *nextentry; };
struct READDIR3resok { post_op_attr attributes; verifier3 cookieverf; entry3 *entries; bool eof; };
union READDIR3res switch (nfsstat3 status) { case NFS3_OK: READDIR3resok ok; default: post_op_attr fail; };

struct READDIRPLUS3args {
  nfs_fh3 dir;
  unsigned hyper cookie;
  verifier3 cookieverf;
  unsigned dircount;
  unsigned maxcount;
};
struct entryplus3 {
  unsigned hyper fileid;
  filename3 name;
  unsigned hyper cookie;
  post_op_attr attributes;
  post_op_fh3 object;
  entryplus3 *nextentry;
};
struct READDIRPLUS3resok { post_op_attr attributes; verifier3 cookieverf; entryplus3 *entries; bool eof; };
union READDIRPLUS3res switch (nfsstat3 status) {
  case NFS3_OK: READDIRPLUS3resok ok;
  default: post_op_attr fail;
};

/* File systems */

struct FSSTAT3resok {
  post_op_attr attributes;
  unsigned hyper tbytes;
  unsigned hyper fbytes;
  unsigned hyper abytes;
  unsigned hyper tfiles;
  unsigned hyper ffiles;
  unsigned hyper afiles;
  unsigned invarsec;
};
union FSSTAT3res switch (nfsstat3 status) { case NFS3_OK: FSSTAT3resok ok; default: post_op_attr fail; };

const FSF3_LINK = 0x01;
const FSF3_SYMLINK = 0x02;
const FSF3_HOMOGENEOUS = 0x08;
const FSF3_CANSETTIME = 0x10;

struct FSINFO3resok {
  post_op_attr attributes;
  unsigned rtmax;
  unsigned rtpref;
  unsigned rtmult;
  unsigned wtmax;
  unsigned wtpref;
  unsigned wtmult;
  unsigned dtpref;
  unsigned hyper maxfilesize;
  nfstime3 time_delta;
  unsigned properties;
};
union FSINFO3res switch (nfsstat3 status) { case NFS3_OK: FSINFO3resok ok; default: post_op_attr fail; };

struct PATHCONF3resok {
  post_op_attr attributes;
  unsigned linkmax;
  unsigned name_max;
  bool no_trunc;
  bool chown_restricted;
  bool case_insensitive;
  bool case_preserving;
};
union PATHCONF3res switch (nfsstat3 status) { case NFS3_OK: PATHCONF3resok ok; default: post_op_attr fail; };

program NFS_PROGRAM {
  version NFS_V3 {
    void NFSPROC3_NULL(void) = 0;
    GETATTR3res NFSPROC3_GETATTR(nfs_fh3) = 1;
    change3res NFSPROC3_SETATTR(SETATTR3args) = 2;
    LOOKUP3res NFSPROC3_LOOKUP(diropargs3) = 3;
    ACCESS3res NFSPROC3_ACCESS(ACCESS3args) = 4;
    READLINK3res NFSPROC3_READLINK(nfs_fh3) = 5;
    READ3res NFSPROC3_READ(READ3args) = 6;
    WRITE3res NFSPROC3_WRITE(WRITE3args) = 7;
    CREATE3res NFSPROC3_CREATE(CREATE3args) = 8;
    CREATE3res NFSPROC3_MKDIR(MKDIR3args) = 9;
    CREATE3res NFSPROC3_SYMLINK(SYMLINK3args) = 10;
    CREATE3res NFSPROC3_MKNOD(MKNOD3args) = 11;
    change3res NFSPROC3_REMOVE(diropargs3) = 12;
    change3res NFSPROC3_RMDIR(diropargs3) = 13;
    RENAME3res NFSPROC3_RENAME(RENAME3args) = 14;
    LINK3res NFSPROC3_LINK(LINK3args) = 15;
    READDIR3res NFSPROC3_READDIR(READDIR3args) = 16;
    READDIRPLUS3res NFSPROC3_READDIRPLUS(READDIRPLUS3args) = 17;
    FSSTAT3res NFSPROC3_FSSTAT(nfs_fh3) = 18;
    FSINFO3res NFSPROC3_FSINFO(nfs_fh3) = 19;
    PATHCONF3res NFSPROC3_PATHCONF(nfs_fh3) = 20;
    COMMIT3res NFSPROC3_COMMIT(COMMIT3args) = 21;
  } = 3;
} = 100003;

/* NFS_ACL, with which Solaris and Linux carry POSIX ACLs beside NFS. No RFC describes it. */

/* The bits of secattr3's mask, which say what is asked for or given. */
const NA_ACL = 0x1;
const NA_ACLCNT = 0x2;
const NA_DFACL = 0x4;
const NA_DFACLCNT = 0x8;

/* The type is one of 1 (owner), 2 (user), 4 (owning group), 8 (group), 16 (mask) and 32 (other).
   In a default ACL it has this bit too. */
const NA_ACL_DEFAULT = 0x1000;
struct aclent3 { unsigned type; unsigned id; unsigned perm; };

const NA_MAX_ENTRIES = 1024;
struct secattr3 {
  unsigned mask;
  unsigned aclcnt;
  aclent3 aclent<NA_MAX_ENTRIES>;
  unsigned dfaclcnt;
  aclent3 dfaclent<NA_MAX_ENTRIES>;
};

struct GETACL3args { nfs_fh3 fh; unsigned mask; };
struct GETACL3resok { post_op_attr attributes; secattr3 acl; };
union GETACL3res switch (nfsstat3 status) { case NFS3_OK: GETACL3resok ok; default: post_op_attr fail; };

struct SETACL3args { nfs_fh3 fh; secattr3 acl; };
struct SETACL3res { nfsstat3 status; post_op_attr attributes; };

program NFS_ACL_PROGRAM {
  version NFS_ACL_V3 {
    void ACLPROC3_NULL(void) = 0;
    GETACL3res ACLPROC3_GETACL(GETACL3args) = 1;
    SETACL3res ACLPROC3_SETACL(SETACL3args) = 2;
  } = 3;
} = 100227;
