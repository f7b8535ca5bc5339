// Opening and closing regular files, and making them.
#include "nfs/server/both_versions.h"
#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {
namespace {

/// What an OPEN asks to create.
struct Creation {
  createmode4 mode = UNCHECKED4;
  Settings settings;

  [[nodiscard]] bool is_exclusive() const { return mode == EXCLUSIVE4 || mode == EXCLUSIVE4_1; }
};

Creation decode_creation(const createhow4& how, std::uint32_t minor_version) {
  const auto& arms = how.createhow4_u;
  Creation creation{how.mode, {}};
  if (!creation.is_exclusive()) return {how.mode, decode_settings(arms.createattrs, minor_version)};
  Settings& settings = creation.settings;
  if (how.mode == EXCLUSIVE4_1) settings = decode_settings(arms.createboth.attrs, minor_version);
  require(!settings.given.meets(kTimesToSet), NFS4ERR_INVAL);
  const Changes times =
      server::times_for_verifier(how.mode == EXCLUSIVE4 ? arms.createverf : arms.createboth.verf);
  settings.changes.accessed = times.accessed;
  settings.changes.modified = times.modified;
  // This tells the client to set them afterwards.
  settings.given = settings.given | AttributeSet{FATTR4_TIME_ACCESS, FATTR4_TIME_MODIFY};
  return creation;
}

/// One OPEN.
class Opening {
 public:
  Opening(Context& context, const OPEN4args& args)
      : context_(context),
        args_(args),
        wish_{.owner = text_of(bytes_of(args.owner.owner)),
              .access = args.share_access & OPEN4_SHARE_BOTH,
              .deny = args.share_deny,
              .is_reclaim = args.claim.claim == CLAIM_PREVIOUS} {}

  nfsstat4 run() {
    check_arguments();
    context_.state().check_may_open(context_.client(), wish_.is_reclaim);
    if (args_.claim.claim == CLAIM_NULL &&
        !go_to_name(context_.name(args_.claim.open_claim4_u.file)))
      return NFS4ERR_NOENT;
    FileSystem& files = context_.files(NFS4ERR_ISDIR);
    const Place& file = context_.current();
    wish_.handle = text_of(file.handle_bytes());
    if (!is_new_) use_existing(files);

    // Without a hold, the file is open all the same.
    std::unique_ptr<Hold> hold;
    context_.wait_for(files.hold(context_, file.id, hold));
    OPEN4resok results{context_.state().open(context_.client(), wish_, *file.share, file.id, hold),
                       change_info(directory_),
                       OPEN4_RESULT_LOCKTYPE_POSIX | OPEN4_RESULT_MAY_NOTIFY_LOCK, set_.as_bitmap(),
                       no_delegation()};
    context_.set_stateid(results.stateid);
    coders::code_OPEN4resok(context_.out(), results);
    return NFS4_OK;
  }

 private:
  [[nodiscard]] unsigned want() const {
    return args_.share_access & OPEN4_SHARE_ACCESS_WANT_DELEG_MASK;
  }

  void check_arguments() {
    constexpr unsigned kKnown =
        OPEN4_SHARE_BOTH | OPEN4_SHARE_ACCESS_WANT_DELEG_MASK | OPEN4_SHARE_ACCESS_WANT_SIGNALS;
    std::ignore = context_.current();
    require(wish_.access != 0 && (args_.share_access & ~kKnown) == 0 &&
                want() <= OPEN4_SHARE_ACCESS_WANT_CANCEL && wish_.deny <= OPEN4_SHARE_BOTH,
            NFS4ERR_INVAL);
    const open_claim_type4 claim = args_.claim.claim;
    require(claim != CLAIM_DELEGATE_CUR && claim != CLAIM_DELEG_CUR_FH, NFS4ERR_BAD_STATEID);
    require(claim != CLAIM_DELEGATE_PREV && claim != CLAIM_DELEG_PREV_FH, NFS4ERR_NOTSUPP);
    if (args_.create == nullptr) return;
    require(claim == CLAIM_NULL, NFS4ERR_INVAL);
    creation_ = decode_creation(*args_.create, context_.minor_version());
  }

  /// False if it is missing, and is not to be made.
  bool go_to_name(const Name& name) {
    if (context_.current().share == nullptr) {
      require(!context_.pseudo().names_in(context_.current().path).contains(std::string(name.text)),
              NFS4ERR_ISDIR);
      require(!creation_, NFS4ERR_ROFS);
      return false;
    }
    // Another client can make the name between the two steps, and even remove it again.
    constexpr int kMostTries = 8;
    for (int tries = 0; tries < kMostTries; ++tries) {
      if (look_up(name)) return true;
      if (!creation_) return false;
      if (create(name, creation_->settings)) return true;
    }
    throw Refusal(NFS4ERR_DELAY);
  }

  bool look_up(const Name& name) {
    LookUpResult found;
    const int error =
        context_.wait_for(context_.files(NFS4ERR_SERVERFAULT).look_up(context_, name, found));
    if (error == ENOENT) return false;
    context_.check_in_directory(error);
    if (creation_ && creation_->mode != UNCHECKED4) {
      const Changes& wanted = creation_->settings.changes;
      const Metadata& file = found.attributes;
      require(creation_->is_exclusive() && file.type == FileType::kRegular && file.size == 0 &&
                  file.accessed == wanted.accessed && file.modified == wanted.modified,
              NFS4ERR_EXIST);
      is_repeat_ = true;
      set_ = creation_->settings.given;
    }
    directory_ = {found.directory, found.directory};
    context_.set_current(place_in(*context_.current().share, found.id));
    return true;
  }

  bool create(const Name& name, const Settings& settings) {
    const NewFile file{.attributes = settings.changes, .unmasked_mode = settings.unmasked_mode};
    CreateResult made;
    const int error =
        context_.wait_for(context_.files_to_change().create(context_, name, file, made));
    if (error == EEXIST) return false;
    context_.check(error);
    context_.go_to_created(name, made);
    directory_ = made.directory;
    set_ = settings.given;
    is_new_ = true;
    return true;
  }

  void use_existing(FileSystem& files) {
    const FileId& file = context_.current().id;
    const bool truncates = creation_ && !is_repeat_ && creation_->settings.changes.size == 0U;
    const bool reads = (wish_.access & OPEN4_SHARE_READ) != 0;
    const bool writes = (wish_.access & OPEN4_SHARE_WRITE) != 0;
    require(writes || !truncates, NFS4ERR_INVAL);
    AccessResult found;
    context_.check(
        files.check_access(context_, file, (reads ? R_OK | X_OK : 0) | (writes ? W_OK : 0), found));
    // Linux opens a name before it knows its type, and looks it up only after these two errors.
    // RFC 5661's NFS4ERR_WRONG_TYPE for a pipe or a device would reach applications as EIO.
    require(found.attributes.type != FileType::kDirectory, NFS4ERR_ISDIR);
    require(found.attributes.type == FileType::kRegular, NFS4ERR_SYMLINK);
    require(!writes || (!context_.read_only && !found.is_read_only), NFS4ERR_ROFS);
    // Whoever may run a file may read it. And its owner has had these two open before.
    const int rights = server::rights_in(found, context_.caller);
    const bool is_allowed =
        (!reads || (rights & (R_OK | X_OK)) != 0) && (!writes || (rights & W_OK) != 0);
    require(is_allowed || ((wish_.is_reclaim || is_repeat_) && found.is_owner(context_.caller)),
            NFS4ERR_ACCESS);
    if (!truncates) return;
    context_.state().check_shares(wish_);
    BeforeAndAfter changed;
    context_.check(files.set_attributes(context_, file, {.size = 0}, {}, changed));
    set_.add(FATTR4_SIZE);
  }

  [[nodiscard]] open_delegation4 no_delegation() const {
    if (want() == 0) return {OPEN_DELEGATE_NONE, {}};
    if (want() == OPEN4_SHARE_ACCESS_WANT_NO_DELEG)
      return {OPEN_DELEGATE_NONE_EXT, {WND4_NOT_WANTED}};
    return {OPEN_DELEGATE_NONE_EXT,
            {want() == OPEN4_SHARE_ACCESS_WANT_CANCEL ? WND4_CANCELLED : WND4_NOT_SUPP_FTYPE}};
  }

  Context& context_;
  const OPEN4args& args_;
  OpenWish wish_;
  std::optional<Creation> creation_;
  bool is_new_ = false;
  bool is_repeat_ = false;  ///< Of an exclusive creation, from before a restart.
  BeforeAndAfter directory_;
  AttributeSet set_;
};

nfsstat4 serve_open(Context& context, const OPEN4args& args) {
  return Opening(context, args).run();
}

nfsstat4 serve_open_downgrade(Context& context, const OPEN_DOWNGRADE4args& args) {
  return context.put_stateid(context.state().downgrade(
      context.claim(args.stateid),
      args.share_access & ~unsigned{OPEN4_SHARE_ACCESS_WANT_DELEG_MASK}, args.share_deny));
}

nfsstat4 serve_close(Context& context, const CLOSE4args& args) {
  context.state().close(context.claim(args.stateid));
  return context.put_stateid(kInvalidStateid);
}

}  // namespace

std::span<const OperationKind> opening_operations() {
  static constexpr auto kKinds = std::to_array<OperationKind>({
      {OP_OPEN, "open", with<serve_open, &Arms::open>, Effect::kChanges},
      {OP_OPEN_DOWNGRADE, "open_downgrade", with<serve_open_downgrade, &Arms::open_downgrade>,
       Effect::kChanges},
      {OP_CLOSE, "close", with<serve_close, &Arms::close>, Effect::kChanges},
  });
  return kKinds;
}

}  // namespace rdmarpc::nfs::v4
