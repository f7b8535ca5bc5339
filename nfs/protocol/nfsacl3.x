/*
 * NFS_ACL version 3, the side protocol with which Solaris and Linux carry POSIX ACLs beside NFS.
 * No RFC describes it. The types have names of their own, so that it can be used with nfs3.x.
 */

typedef opaque acl_fh3<64>;

/* The bits of secattr3's mask, which say what is asked for or given. */
const NA_ACL = 0x1;
const NA_ACLCNT = 0x2;

/* The type is one of 1 (owner), 2 (user), 4 (owning group), 8 (group), 16 (mask) and 32 (other). */
struct aclent3 { unsigned type; unsigned id; unsigned perm; };

struct secattr3 {
  unsigned mask;
  unsigned aclcnt;
  aclent3 aclent<1024>;
  unsigned dfaclcnt;
  aclent3 dfaclent<1024>;
};

/* A post_op_attr, whose fattr3 is not looked into. */
union acl_attr3 switch (bool follows) { case TRUE: opaque attributes[84]; case FALSE: void; };

/* A status is an nfsstat3. */
struct GETACL3args { acl_fh3 fh; unsigned mask; };
struct GETACL3resok { acl_attr3 attributes; secattr3 acl; };
union GETACL3res switch (unsigned status) { case 0: GETACL3resok ok; default: acl_attr3 fail; };

struct SETACL3args { acl_fh3 fh; secattr3 acl; };
struct SETACL3res { unsigned status; acl_attr3 attributes; };

program NFS_ACL_PROGRAM {
  version NFS_ACL_V3 {
    void ACLPROC3_NULL(void) = 0;
    GETACL3res ACLPROC3_GETACL(GETACL3args) = 1;
    SETACL3res ACLPROC3_SETACL(SETACL3args) = 2;
  } = 3;
} = 100227;
