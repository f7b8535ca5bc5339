/*
 * NFS versions 4.1 and 4.2 (RFC 5661, 7862, 7863, 8275 and 8276). The bytes are the RFCs'; the types
 * are fewer. A COMPOUND ends at the first operation that is not served, so such arguments are never
 * read. Each operation's results are its number, its status, and after a success its "resok". Opaques
 * that only the server makes have the fields that it puts in them.
 */

const NFS4_FHSIZE = 128;
const NFS4_OPAQUE_LIMIT = 1024;

enum nfsstat4 {
  NFS4_OK = 0,
  NFS4ERR_PERM = 1,
  NFS4ERR_NOENT = 2,
  NFS4ERR_IO = 5,
  NFS4ERR_NXIO = 6,
  NFS4ERR_ACCESS = 13,
  NFS4ERR_EXIST = 17,
  NFS4ERR_XDEV = 18,
  NFS4ERR_NOTDIR = 20,
  NFS4ERR_ISDIR = 21,
  NFS4ERR_INVAL = 22,
  NFS4ERR_FBIG = 27,
  NFS4ERR_NOSPC = 28,
  NFS4ERR_ROFS = 30,
  NFS4ERR_MLINK = 31,
  NFS4ERR_NAMETOOLONG = 63,
  NFS4ERR_NOTEMPTY = 66,
  NFS4ERR_DQUOT = 69,
  NFS4ERR_STALE = 70,
  NFS4ERR_BADHANDLE = 10001,
  NFS4ERR_BAD_COOKIE = 10003,
  NFS4ERR_NOTSUPP = 10004,
  NFS4ERR_TOOSMALL = 10005,
  NFS4ERR_SERVERFAULT = 10006,
  NFS4ERR_BADTYPE = 10007,
  NFS4ERR_DELAY = 10008,
  NFS4ERR_SAME = 10009,
  NFS4ERR_DENIED = 10010,
  NFS4ERR_EXPIRED = 10011,
  NFS4ERR_LOCKED = 10012,
  NFS4ERR_GRACE = 10013,
  NFS4ERR_SHARE_DENIED = 10015,
  NFS4ERR_CLID_INUSE = 10017,
  NFS4ERR_NOFILEHANDLE = 10020,
  NFS4ERR_MINOR_VERS_MISMATCH = 10021,
  NFS4ERR_STALE_CLIENTID = 10022,
  NFS4ERR_OLD_STATEID = 10024,
  NFS4ERR_BAD_STATEID = 10025,
  NFS4ERR_NOT_SAME = 10027,
  NFS4ERR_SYMLINK = 10029,
  NFS4ERR_ATTRNOTSUPP = 10032,
  NFS4ERR_NO_GRACE = 10033,
  NFS4ERR_RECLAIM_CONFLICT = 10035,
  NFS4ERR_BADXDR = 10036,
  NFS4ERR_LOCKS_HELD = 10037,
  NFS4ERR_OPENMODE = 10038,
  NFS4ERR_BADOWNER = 10039,
  NFS4ERR_BADNAME = 10041,
  NFS4ERR_OP_ILLEGAL = 10044,
  NFS4ERR_BADSESSION = 10052,
  NFS4ERR_BADSLOT = 10053,
  NFS4ERR_COMPLETE_ALREADY = 10054,
  NFS4ERR_CONN_NOT_BOUND_TO_SESSION = 10055,
  NFS4ERR_SEQ_MISORDERED = 10063,
  NFS4ERR_SEQUENCE_POS = 10064,
  NFS4ERR_REQ_TOO_BIG = 10065,
  NFS4ERR_REP_TOO_BIG = 10066,
  NFS4ERR_REP_TOO_BIG_TO_CACHE = 10067,
  NFS4ERR_RETRY_UNCACHED_REP = 10068,
  NFS4ERR_TOO_MANY_OPS = 10070,
  NFS4ERR_OP_NOT_IN_SESSION = 10071,
  NFS4ERR_CLIENTID_BUSY = 10074,
  NFS4ERR_SEQ_FALSE_RETRY = 10076,
  NFS4ERR_ENCR_ALG_UNSUPP = 10079,
  NFS4ERR_NOT_ONLY_OP = 10081,
  NFS4ERR_WRONG_TYPE = 10083,
  NFS4ERR_UNION_NOTSUPP = 10090,
  NFS4ERR_NOXATTR = 10095,
  NFS4ERR_XATTR2BIG = 10096
};

enum nfs_opnum4 {
  OP_ACCESS = 3,
  OP_CLOSE = 4,
  OP_COMMIT = 5,
  OP_CREATE = 6,
  OP_DELEGPURGE = 7,
  OP_DELEGRETURN = 8,
  OP_GETATTR = 9,
  OP_GETFH = 10,
  OP_LINK = 11,
  OP_LOCK = 12,
  OP_LOCKT = 13,
  OP_LOCKU = 14,
  OP_LOOKUP = 15,
  OP_LOOKUPP = 16,
  OP_NVERIFY = 17,
  OP_OPEN = 18,
  OP_OPENATTR = 19,
  OP_OPEN_CONFIRM = 20,
  OP_OPEN_DOWNGRADE = 21,
  OP_PUTFH = 22,
  OP_PUTPUBFH = 23,
  OP_PUTROOTFH = 24,
  OP_READ = 25,
  OP_READDIR = 26,
  OP_READLINK = 27,
  OP_REMOVE = 28,
  OP_RENAME = 29,
  OP_RENEW = 30,
  OP_RESTOREFH = 31,
  OP_SAVEFH = 32,
  OP_SECINFO = 33,
  OP_SETATTR = 34,
  OP_SETCLIENTID = 35,
  OP_SETCLIENTID_CONFIRM = 36,
  OP_VERIFY = 37,
  OP_WRITE = 38,
  OP_RELEASE_LOCKOWNER = 39,
  OP_BACKCHANNEL_CTL = 40,
  OP_BIND_CONN_TO_SESSION = 41,
  OP_EXCHANGE_ID = 42,
  OP_CREATE_SESSION = 43,
  OP_DESTROY_SESSION = 44,
  OP_FREE_STATEID = 45,
  OP_GET_DIR_DELEGATION = 46,
  OP_GETDEVICEINFO = 47,
  OP_GETDEVICELIST = 48,
  OP_LAYOUTCOMMIT = 49,
  OP_LAYOUTGET = 50,
  OP_LAYOUTRETURN = 51,
  OP_SECINFO_NO_NAME = 52,
  OP_SEQUENCE = 53,
  OP_SET_SSV = 54,
  OP_TEST_STATEID = 55,
  OP_WANT_DELEGATION = 56,
  OP_DESTROY_CLIENTID = 57,
  OP_RECLAIM_COMPLETE = 58,
  OP_ALLOCATE = 59,
  OP_COPY = 60,
  OP_COPY_NOTIFY = 61,
  OP_DEALLOCATE = 62,
  OP_IO_ADVISE = 63,
  OP_LAYOUTERROR = 64,
  OP_LAYOUTSTATS = 65,
  OP_OFFLOAD_CANCEL = 66,
  OP_OFFLOAD_STATUS = 67,
  OP_READ_PLUS = 68,
  OP_SEEK = 69,
  OP_WRITE_SAME = 70,
  OP_CLONE = 71,
  OP_GETXATTR = 72,
  OP_SETXATTR = 73,
  OP_LISTXATTRS = 74,
  OP_REMOVEXATTR = 75,
  OP_ILLEGAL = 10044
};

enum attribute4 {
  FATTR4_SUPPORTED_ATTRS = 0,
  FATTR4_TYPE = 1,
  FATTR4_FH_EXPIRE_TYPE = 2,
  FATTR4_CHANGE = 3,
  FATTR4_SIZE = 4,
  FATTR4_LINK_SUPPORT = 5,
  FATTR4_SYMLINK_SUPPORT = 6,
  FATTR4_NAMED_ATTR = 7,
  FATTR4_FSID = 8,
  FATTR4_UNIQUE_HANDLES = 9,
  FATTR4_LEASE_TIME = 10,
  FATTR4_RDATTR_ERROR = 11,
  FATTR4_CANSETTIME = 15,
  FATTR4_CASE_INSENSITIVE = 16,
  FATTR4_CASE_PRESERVING = 17,
  FATTR4_CHOWN_RESTRICTED = 18,
  FATTR4_FILEHANDLE = 19,
  FATTR4_FILEID = 20,
  FATTR4_FILES_AVAIL = 21,
  FATTR4_FILES_FREE = 22,
  FATTR4_FILES_TOTAL = 23,
  FATTR4_HOMOGENEOUS = 26,
  FATTR4_MAXFILESIZE = 27,
  FATTR4_MAXLINK = 28,
  FATTR4_MAXNAME = 29,
  FATTR4_MAXREAD = 30,
  FATTR4_MAXWRITE = 31,
  FATTR4_MODE = 33,
  FATTR4_NO_TRUNC = 34,
  FATTR4_NUMLINKS = 35,
  FATTR4_OWNER = 36,
  FATTR4_OWNER_GROUP = 37,
  FATTR4_RAWDEV = 41,
  FATTR4_SPACE_AVAIL = 42,
  FATTR4_SPACE_FREE = 43,
  FATTR4_SPACE_TOTAL = 44,
  FATTR4_SPACE_USED = 45,
  FATTR4_TIME_ACCESS = 47,
  FATTR4_TIME_ACCESS_SET = 48,
  FATTR4_TIME_DELTA = 51,
  FATTR4_TIME_METADATA = 52,
  FATTR4_TIME_MODIFY = 53,
  FATTR4_TIME_MODIFY_SET = 54,
  FATTR4_MOUNTED_ON_FILEID = 55,
  FATTR4_SUPPATTR_EXCLCREAT = 75,
  FATTR4_CHANGE_ATTR_TYPE = 79,
  FATTR4_MODE_UMASK = 81,
  FATTR4_XATTR_SUPPORT = 82
};

enum nfs_ftype4 {
  NF4REG = 1,
  NF4DIR = 2,
  NF4BLK = 3,
  NF4CHR = 4,
  NF4LNK = 5,
  NF4SOCK = 6,
  NF4FIFO = 7,
  NF4ATTRDIR = 8,
  NF4NAMEDATTR = 9
};

typedef opaque nfs_fh4<NFS4_FHSIZE>;
typedef opaque component4<>;
typedef opaque label4<NFS4_OPAQUE_LIMIT>; /* A tag, an owner, or the like. */
typedef unsigned int bitmap4<64>;
typedef unsigned hyper verifier4; /* Eight bytes that are only ever compared. */

struct nfstime4 { hyper seconds; unsigned int nseconds; };
struct fattr4 { bitmap4 attrmask; opaque attr_vals<>; };
struct change_info4 { bool atomic; unsigned hyper before; unsigned hyper after; };
struct stateid4 { unsigned int seqid; unsigned int boot; unsigned hyper number; };
struct sessionid4 { unsigned hyper clientid; unsigned hyper secret; };
struct state_owner4 { unsigned hyper clientid; label4 owner; };

/* Clients and sessions. */

const EXCHGID4_FLAG_USE_NON_PNFS = 0x00010000;
const EXCHGID4_FLAG_UPD_CONFIRMED_REC_A = 0x40000000;
const EXCHGID4_FLAG_CONFIRMED_R = 0x80000000;
const EXCHGID4_FLAG_SUPP_FENCE_OPS = 0x00000004;
const EXCHGID4_FLAGS_OF_CLIENT = 0x40070103; /* In minor version 1. */

enum state_protect_how4 { SP4_NONE = 0, SP4_MACH_CRED = 1, SP4_SSV = 2 };
struct state_protect_ops4 { bitmap4 must_enforce; bitmap4 must_allow; };
struct ssv_sp_parms4 {
  state_protect_ops4 ops;
  label4 hash_algs<>;
  label4 encr_algs<>;
  unsigned int window;
  unsigned int num_gss_handles;
};
union state_protect4 switch (state_protect_how4 how) {
  case SP4_NONE: void;
  case SP4_MACH_CRED: state_protect_ops4 mach_ops;
  case SP4_SSV: ssv_sp_parms4 ssv_parms;
};
struct nfs_impl_id4 { label4 domain; label4 name; nfstime4 date; };

struct EXCHANGE_ID4args {
  verifier4 verifier;
  label4 ownerid;
  unsigned int flags;
  state_protect4 state_protect;
  nfs_impl_id4 impl_id<1>;
};
struct EXCHANGE_ID4resok {
  unsigned hyper clientid;
  unsigned int sequenceid;
  unsigned int flags;
  state_protect_how4 state_protect; /* Always SP4_NONE. */
  unsigned hyper minor_id;
  label4 major_id;
  label4 server_scope;
  nfs_impl_id4 impl_id<1>;
};

const CREATE_SESSION4_FLAG_CONN_BACK_CHAN = 2;
const CREATE_SESSION4_FLAGS = 7;

struct channel_attrs4 {
  unsigned int headerpadsize;
  unsigned int maxrequestsize;
  unsigned int maxresponsesize;
  unsigned int maxresponsesize_cached;
  unsigned int maxoperations;
  unsigned int maxrequests;
  unsigned int rdma_ird<1>;
};

enum flavor4 { FLAVOR4_NONE = 0, FLAVOR4_SYS = 1, FLAVOR4_GSS = 6 };
struct auth_sys4 {
  unsigned int stamp;
  opaque machinename<255>;
  unsigned int uid;
  unsigned int gid;
  unsigned int gids<16>;
};
struct gss_cb_handles4 { unsigned int service; label4 from_server; label4 from_client; };
union callback_sec_parms4 switch (flavor4 flavor) {
  case FLAVOR4_NONE: void;
  case FLAVOR4_SYS: auth_sys4 sys;
  case FLAVOR4_GSS: gss_cb_handles4 gss;
};
struct BACKCHANNEL_CTL4args { unsigned int cb_program; callback_sec_parms4 sec_parms<>; };

struct CREATE_SESSION4args {
  unsigned hyper clientid;
  unsigned int sequence;
  unsigned int flags;
  channel_attrs4 fore;
  channel_attrs4 back;
  BACKCHANNEL_CTL4args callback;
};
struct CREATE_SESSION4resok {
  sessionid4 sessionid;
  unsigned int sequence;
  unsigned int flags;
  channel_attrs4 fore;
  channel_attrs4 back;
};

const CDFC4_FORE = 1;
const CDFC4_BACK = 2;
const CDFC4_FORE_OR_BOTH = 3;
const CDFC4_BACK_OR_BOTH = 7;
const CDFS4_BOTH = 3;

/* Both its arguments and its results. */
struct BIND_CONN_TO_SESSION4 { sessionid4 sessionid; unsigned int dir; bool in_rdma_mode; };

const SEQ4_STATUS_CB_PATH_DOWN = 0x001;
const SEQ4_STATUS_EXPIRED_SOME_STATE_REVOKED = 0x010;
const SEQ4_STATUS_CB_PATH_DOWN_SESSION = 0x200;
const SEQ4_STATUS_BACKCHANNEL_FAULT = 0x400;

struct SEQUENCE4args {
  sessionid4 sessionid;
  unsigned int sequenceid;
  unsigned int slotid;
  unsigned int highest_slotid;
  bool cachethis;
};
struct SEQUENCE4resok {
  sessionid4 sessionid;
  unsigned int sequenceid;
  unsigned int slotid;
  unsigned int highest_slotid;
  unsigned int target_highest_slotid;
  unsigned int status_flags;
};

/* Names and attributes. */

const ACCESS4_XAREAD = 0x040;
const ACCESS4_XAWRITE = 0x080;
const ACCESS4_XALIST = 0x100;

struct ACCESS4resok { unsigned int supported; unsigned int access; };
struct SETATTR4args { stateid4 stateid; fattr4 attributes; };

struct specdata4 { unsigned int specdata1; unsigned int specdata2; };
union createtype4 switch (nfs_ftype4 type) {
  case NF4LNK: opaque linkdata<>;
  case NF4BLK:
  case NF4CHR: specdata4 devdata;
  default: void;
};
struct CREATE4args { createtype4 objtype; component4 objname; fattr4 createattrs; };
struct CREATE4resok { change_info4 cinfo; bitmap4 attrset; };
struct RENAME4args { component4 oldname; component4 newname; };
struct RENAME4resok { change_info4 source_cinfo; change_info4 target_cinfo; };

struct READDIR4args {
  unsigned hyper cookie;
  verifier4 cookieverf;
  unsigned int dircount;
  unsigned int maxcount;
  bitmap4 attr_request;
};
/* READDIR's results are a verifier, each entry behind a TRUE, a FALSE, and eof. */
struct entry4 { unsigned hyper cookie; component4 name; fattr4 attrs; };

enum secinfo_style4 { SECINFO_STYLE4_CURRENT_FH = 0, SECINFO_STYLE4_PARENT = 1 };
typedef flavor4 SECINFO4resok<>; /* Never FLAVOR4_GSS, which would have more. */

enum setxattr_option4 { SETXATTR4_EITHER = 0, SETXATTR4_CREATE = 1, SETXATTR4_REPLACE = 2 };
typedef opaque xattrvalue4<>;
struct SETXATTR4args { setxattr_option4 option; component4 key; xattrvalue4 value; };
struct LISTXATTRS4args { unsigned hyper cookie; unsigned int maxcount; };
struct LISTXATTRS4resok { unsigned hyper cookie; component4 names<>; bool eof; };

/* Opens and locks. */

const OPEN4_SHARE_READ = 1;
const OPEN4_SHARE_WRITE = 2;
const OPEN4_SHARE_BOTH = 3;
const OPEN4_SHARE_ACCESS_WANT_DELEG_MASK = 0xff00;
const OPEN4_SHARE_ACCESS_WANT_NO_DELEG = 0x0400;
const OPEN4_SHARE_ACCESS_WANT_CANCEL = 0x0500;
const OPEN4_SHARE_ACCESS_WANT_SIGNALS = 0x30000;
const OPEN4_RESULT_LOCKTYPE_POSIX = 0x04;
const OPEN4_RESULT_MAY_NOTIFY_LOCK = 0x20;

enum createmode4 { UNCHECKED4 = 0, GUARDED4 = 1, EXCLUSIVE4 = 2, EXCLUSIVE4_1 = 3 };
struct creatverfattr { verifier4 verf; fattr4 attrs; };
union createhow4 switch (createmode4 mode) {
  case UNCHECKED4:
  case GUARDED4: fattr4 createattrs;
  case EXCLUSIVE4: verifier4 createverf;
  case EXCLUSIVE4_1: creatverfattr createboth;
};

enum open_claim_type4 {
  CLAIM_NULL = 0,
  CLAIM_PREVIOUS = 1,
  CLAIM_DELEGATE_CUR = 2,
  CLAIM_DELEGATE_PREV = 3,
  CLAIM_FH = 4,
  CLAIM_DELEG_CUR_FH = 5,
  CLAIM_DELEG_PREV_FH = 6
};
struct open_claim_delegate_cur4 { stateid4 stateid; component4 file; };
union open_claim4 switch (open_claim_type4 claim) {
  case CLAIM_NULL:
  case CLAIM_DELEGATE_PREV: component4 file;
  case CLAIM_PREVIOUS: unsigned int delegate_type;
  case CLAIM_DELEGATE_CUR: open_claim_delegate_cur4 delegate_cur_info;
  case CLAIM_DELEG_CUR_FH: stateid4 delegate_stateid;
  default: void;
};

enum open_delegation_type4 { OPEN_DELEGATE_NONE = 0, OPEN_DELEGATE_NONE_EXT = 3 };
enum why_no_delegation4 { WND4_NOT_WANTED = 0, WND4_NOT_SUPP_FTYPE = 3, WND4_CANCELLED = 7 };
union open_delegation4 switch (open_delegation_type4 type) {
  case OPEN_DELEGATE_NONE: void;
  case OPEN_DELEGATE_NONE_EXT: why_no_delegation4 why;
};

struct OPEN4args {
  unsigned int seqid;
  unsigned int share_access;
  unsigned int share_deny;
  state_owner4 owner;
  createhow4 *create;
  open_claim4 claim;
};
struct OPEN4resok {
  stateid4 stateid;
  change_info4 cinfo;
  unsigned int rflags;
  bitmap4 attrset;
  open_delegation4 delegation;
};
struct OPEN_DOWNGRADE4args {
  stateid4 stateid;
  unsigned int seqid;
  unsigned int share_access;
  unsigned int share_deny;
};
struct CLOSE4args { unsigned int seqid; stateid4 stateid; };

enum nfs_lock_type4 { READ_LT = 1, WRITE_LT = 2, READW_LT = 3, WRITEW_LT = 4 };
struct open_to_lock_owner4 {
  unsigned int open_seqid;
  stateid4 open_stateid;
  unsigned int lock_seqid;
  state_owner4 lock_owner;
};
struct exist_lock_owner4 { stateid4 lock_stateid; unsigned int lock_seqid; };
union locker4 switch (bool new_lock_owner) {
  case TRUE: open_to_lock_owner4 open_owner;
  case FALSE: exist_lock_owner4 lock_owner;
};
struct LOCK4args {
  nfs_lock_type4 locktype;
  bool reclaim;
  unsigned hyper offset;
  unsigned hyper length;
  locker4 locker;
};
/* It follows NFS4ERR_DENIED. */
struct LOCK4denied {
  unsigned hyper offset;
  unsigned hyper length;
  nfs_lock_type4 locktype;
  state_owner4 owner;
};
struct LOCKT4args {
  nfs_lock_type4 locktype;
  unsigned hyper offset;
  unsigned hyper length;
  state_owner4 owner;
};
struct LOCKU4args {
  nfs_lock_type4 locktype;
  unsigned int seqid;
  stateid4 stateid;
  unsigned hyper offset;
  unsigned hyper length;
};

typedef stateid4 TEST_STATEID4args<>;
typedef nfsstat4 TEST_STATEID4resok<>;

/* Data. */

enum stable_how4 { UNSTABLE4 = 0, DATA_SYNC4 = 1, FILE_SYNC4 = 2 };

struct READ4args { stateid4 stateid; unsigned hyper offset; unsigned int count; };
struct READ4resok { bool eof; opaque data<>; };
struct READLINK4resok { opaque link<>; };
struct WRITE4args { stateid4 stateid; unsigned hyper offset; stable_how4 stable; opaque data<>; };
struct WRITE4resok { unsigned int count; stable_how4 committed; verifier4 writeverf; };
struct COMMIT4args { unsigned hyper offset; unsigned int count; };

struct SEEK4args { stateid4 stateid; unsigned hyper offset; unsigned int what; };
struct SEEK4resok { bool eof; unsigned hyper offset; };
/* And DEALLOCATE's. */
struct ALLOCATE4args { stateid4 stateid; unsigned hyper offset; unsigned hyper length; };

struct CLONE4args {
  stateid4 src_stateid;
  stateid4 dst_stateid;
  unsigned hyper src_offset;
  unsigned hyper dst_offset;
  unsigned hyper count;
};
struct COPY4args {
  CLONE4args range;
  bool consecutive;
  bool synchronous;
  unsigned int source_servers; /* Their number. Copies between servers are not served. */
};
struct COPY4resok {
  stateid4 callback_id<1>;
  unsigned hyper count;
  stable_how4 committed;
  verifier4 writeverf;
  bool consecutive;
  bool synchronous;
};

union nfs_argop4 switch (unsigned int argop) {
  case OP_ACCESS: unsigned int access;
  case OP_CLOSE: CLOSE4args close;
  case OP_COMMIT: COMMIT4args commit;
  case OP_CREATE: CREATE4args create;
  case OP_GETATTR: bitmap4 attr_request;
  case OP_LINK:
  case OP_LOOKUP:
  case OP_REMOVE:
  case OP_SECINFO:
  case OP_GETXATTR:
  case OP_REMOVEXATTR: component4 name;
  case OP_LOCK: LOCK4args lock;
  case OP_LOCKT: LOCKT4args lockt;
  case OP_LOCKU: LOCKU4args locku;
  case OP_NVERIFY:
  case OP_VERIFY: fattr4 attributes;
  case OP_OPEN: OPEN4args open;
  case OP_OPEN_DOWNGRADE: OPEN_DOWNGRADE4args open_downgrade;
  case OP_PUTFH: nfs_fh4 object;
  case OP_READ: READ4args read;
  case OP_READDIR: READDIR4args readdir;
  case OP_RENAME: RENAME4args rename;
  case OP_SETATTR: SETATTR4args setattr;
  case OP_WRITE: WRITE4args write;
  case OP_BACKCHANNEL_CTL: BACKCHANNEL_CTL4args backchannel_ctl;
  case OP_BIND_CONN_TO_SESSION: BIND_CONN_TO_SESSION4 bind_conn_to_session;
  case OP_EXCHANGE_ID: EXCHANGE_ID4args exchange_id;
  case OP_CREATE_SESSION: CREATE_SESSION4args create_session;
  case OP_DESTROY_SESSION: sessionid4 sessionid;
  case OP_FREE_STATEID: stateid4 stateid;
  case OP_SECINFO_NO_NAME: secinfo_style4 style;
  case OP_SEQUENCE: SEQUENCE4args sequence;
  case OP_TEST_STATEID: TEST_STATEID4args stateids;
  case OP_DESTROY_CLIENTID: unsigned hyper clientid;
  case OP_RECLAIM_COMPLETE: bool one_fs;
  case OP_ALLOCATE:
  case OP_DEALLOCATE: ALLOCATE4args allocate;
  case OP_COPY: COPY4args copy;
  case OP_SEEK: SEEK4args seek;
  case OP_CLONE: CLONE4args clone;
  case OP_SETXATTR: SETXATTR4args setxattr;
  case OP_LISTXATTRS: LISTXATTRS4args listxattrs;
  default: void;
};

/* So many operations follow each of these two. */
struct COMPOUND4args { label4 tag; unsigned int minorversion; unsigned int count; };
struct COMPOUND4res { unsigned int status; label4 tag; unsigned int count; };

program NFS4_PROGRAM {
  version NFS_V4 {
    void NFSPROC4_NULL(void) = 0;
    COMPOUND4res NFSPROC4_COMPOUND(COMPOUND4args) = 1;
  } = 4;
} = 100003;

/* The one CB_COMPOUND that the server sends. The client chooses the program's number. */

const OP_CB_SEQUENCE = 11;
const OP_CB_NOTIFY_LOCK = 13;

struct CB_NOTIFY_LOCK4call {
  label4 tag;
  unsigned int minorversion;
  unsigned int callback_ident;
  unsigned int count;
  unsigned int sequence_op;
  SEQUENCE4args sequence;
  unsigned int referring_calls; /* Their number, which is 0. */
  unsigned int notify_op;
  nfs_fh4 fh;
  state_owner4 lock_owner;
};

program NFS4_CALLBACK {
  version NFS_CB {
    COMPOUND4res CB_COMPOUND(CB_NOTIFY_LOCK4call) = 1;
  } = 1;
} = 0x40000000;
