#pragma once

#include "nfs/server/v4/context.h"

namespace rdmarpc::nfs::v4 {

/// The export that the first handle claims to be of, or null.
const server::ServedExport* export_claimed_by(const server::Exports& exports,
                                              const Arguments& arguments);

/// One call, from its arguments to its reply, which goes when this is destroyed. Its SEQUENCE runs
/// at once, so that a lease is renewed and a retry is answered whatever the disks do. The other
/// operations need a place in an export's share.
class Compound final : private server::OwnedRequest,
                       public Context,
                       public server::Shares::Call,
                       public std::enable_shared_from_this<Compound> {
 public:
  Compound(Request request, std::shared_ptr<const Parts> parts)
      : OwnedRequest{std::move(request)}, Context(owned, std::move(parts)) {}
  Compound(const Compound&) = delete;
  Compound& operator=(const Compound&) = delete;
  ~Compound();

  void start();

 private:
  void run() override;
  void turn_away() override {}
  [[nodiscard]] bool caller_is_gone() const override { return owned.caller_is_gone(); }
  [[nodiscard]] std::string describe() const override;
  bool take_share_of(const server::ServedExport& share) override;

  /// True if the other operations are to run now.
  bool take_slot(const SEQUENCE4args& sequence);
  [[nodiscard]] std::size_t fingerprint() const;
  [[nodiscard]] bool has_more() const { return !is_ended_ && next_ < arguments().head().count; }
  /// Adds the next operation's results, which `body` writes.
  template <typename Body>
  void add_operation(Body body);
  nfsstat4 run_next();
  /// That the results, with `more` bytes, fit the session and the transport.
  void check_size(std::size_t more);
  void give_back_slot();
  void answer();

  const server::ServedExport* const first_share_ = export_claimed_by(exports(), arguments());
  const server::ServedExport* share_ = first_share_;  ///< In whose share it has its place.
  std::size_t next_ = 0;
  bool is_ended_ = false;
  nfsstat4 status_ = NFS4_OK;
  Slot* slot_ = nullptr;
  bool must_be_saved_ = false;
  bool is_at_limit_ = false;
};

}  // namespace rdmarpc::nfs::v4
