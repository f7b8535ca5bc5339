#pragma once

#include "nfs/server/v4/arguments.h"
#include "nfs/server/v4/attributes.h"
#include "nfs/server/v4/program.h"
#include "nfs/server/v4/pseudo.h"
#include "nfs/server/v4/results.h"
#include "nfs/server/waiting_operation.h"

namespace rdmarpc::nfs::v4 {

/// What the operations of one COMPOUND work with. Its functions throw Refusal.
class Context : public server::WaitingOperation {
 public:
  Context(Request& request, std::shared_ptr<const Parts> parts);

  [[nodiscard]] std::uint32_t minor_version() const { return arguments_.head().minorversion; }
  /// Whether no operation follows the one that is running.
  [[nodiscard]] bool is_at_last() const { return results_.count() == arguments_.head().count; }
  [[nodiscard]] State& state() const { return *parts_->state; }
  /// Null before a SEQUENCE, which only the operations on clients and sessions can be.
  [[nodiscard]] Session* session() const { return session_.get(); }
  [[nodiscard]] ClientState& client() const { return *session_->client; }
  [[nodiscard]] PseudoFileSystem pseudo() const { return {exports(), request()}; }
  [[nodiscard]] verifier4 write_verifier(std::uint64_t losses) const {
    return parts_->exports->write_verifier(losses);
  }

  [[nodiscard]] const Arguments& arguments() const { return arguments_; }
  [[nodiscard]] const Place& current() const;
  [[nodiscard]] const Place& saved() const;
  /// It checks the rules of the place's export. An empty place leaves no current file.
  void set_current(Place place);
  void save() { saved_ = current(); }
  void set_stateid(const stateid4& id) { current_.stateid = id; }
  /// Writes an operation's only result, which becomes the current stateid.
  nfsstat4 put_stateid(stateid4 id);
  /// `given`, or the current stateid if it stands for that.
  [[nodiscard]] stateid4 resolve(const stateid4& given) const { return resolve(given, current_); }
  /// A stateid that is given for the current file.
  [[nodiscard]] Claim claim(const stateid4& given) const {
    return {client(), text_of(current().handle_bytes()), resolve(given)};
  }
  /// Checks that `given` lets the client use the file's data so. `access` is an OPEN4_SHARE bit.
  void check_stateid(const stateid4& given, const Place& place, unsigned access) const;

  /// The current file's. A pseudo directory has none, and gives `for_pseudo`.
  FileSystem& files(nfsstat4 for_pseudo);
  /// The same, if the export may be changed.
  FileSystem& files_to_change();
  /// The saved file, which must be in the current file's export.
  [[nodiscard]] const FileId& saved_id() const;
  /// A name in the current file, which is neither "." nor "..".
  [[nodiscard]] Name name(const component4& component) const;
  Metadata current_attributes();
  /// The same, if the caller owns the file or has one of these rights, such as R_OK.
  Metadata attributes_if_any_of(int rights);
  /// Makes a file that has just got this name the current one.
  void go_to_created(const Name& name, const CreateResult& made);

  /// These take what a method has returned. The last two say more exactly that the current file is
  /// of the wrong type.
  void check(int returned);
  void check_in_directory(int returned);
  void check_on_data(int returned);
  static void require_regular(const Metadata& file);

  /// For the file system of the current file, and with what `wanted` needs of that.
  Subject subject_for(AttributeSet wanted);

  xdr::Writer& out() { return writer_; }
  Results& results() { return results_; }
  Traffic traffic{.calls = 1};

 protected:
  ~Context() = default;

  /// Before the export's storage is asked anything. False if that must wait.
  virtual bool take_share_of(const server::ServedExport& share) = 0;

  [[nodiscard]] const Parts& parts() const { return *parts_; }
  /// The last that has been entered, or null.
  [[nodiscard]] const server::ServedExport* entered() const { return entered_; }
  void set_session(std::shared_ptr<Session> session) { session_ = std::move(session); }

 private:
  static stateid4 resolve(const stateid4& given, const Place& place);

  std::shared_ptr<const Parts> parts_;
  Arguments arguments_;
  Results results_;
  xdr::Writer writer_{results_};
  std::shared_ptr<Session> session_;
  Place current_;
  Place saved_;
  const server::ServedExport* entered_ = nullptr;
  std::unique_ptr<std::pair<LimitsResult, SpaceResult>> of_file_system_;
};

}  // namespace rdmarpc::nfs::v4
