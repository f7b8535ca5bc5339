#pragma once

#include <nfs3.rdmarpc.h>

#include "tests/support/data.h"

namespace rdmarpc::test {

/// An NFS server of one file, "file", that does all that RFC 1813 allows and rdmarpcd never does.
/// Change its fields only while no call is in flight.
class OddServer {
 public:
  explicit OddServer(const std::string& listen = "iwarp://127.0.0.1:0");
  /// No call comes to `intercept` after this.
  void stop() { server_.stop(); }

  std::uint32_t most_bytes = 10'000;  ///< In FSINFO. It fails calls that ask for more.
  std::uint32_t short_bytes = 3001;   ///< What it really moves.
  int restarts = 0;                   ///< So many COMMITs find that the uncommitted data is lost.
  int jukeboxes = 0;
  std::vector<std::string> names{"file"};  ///< One a page, and only through READDIR.
  bool lists_for_ever = false;
  /// Sees each call first. If it returns true, it has taken the request.
  std::function<bool(Request&)> intercept = [](Request& /*request*/) { return false; };
  Data disk;
  Data cache;
  std::string url;

 private:
  static void serve_mount(Request request);
  void serve(Request request);
  void read(XdrReader& in, Request& request);
  void write(XdrReader& in, Encoder& out);
  void list(XdrReader& in, Encoder& out);

  std::uint64_t verifier_ = 1;
  Server server_;
};

}  // namespace rdmarpc::test
