#include "check/session.h"

#include "check/finding.h"
#include "proto/rpc_message.h"

namespace rdmarpc::check {

// XIDs start anywhere, so that no reply cache takes this run's calls for the last one's.
Session::Session(const Plan& plan)
    : plan_(plan),
      url_(transport::parse_url(plan.url).value()),
      next_xid_(to_u32(context_.random())) {
  if (!url_.scheme->is_rdma()) {
    throw Exception({ErrorKind::kInvalid,
                     fmt::format("{}:// is not RPC-over-RDMA, so there is nothing to check",
                                 url_.scheme->name)});
  }
  context_.loop->claim();
  provider_ = url_.scheme->make_provider(context_);
}

const Directory& Session::directory() const {
  if (!plan_.directory) skip("it needs a writable NFS path in the URL");
  return *plan_.directory;
}

Call Session::call(const Procedure& procedure, const AuthSys* credentials) {
  const std::uint32_t xid = next_xid_++;
  DataWriter out;
  proto::encode_call(out, xid, procedure, credentials);
  return {.header = {.xid = xid}, .payload = out.data()};
}

Call Session::call(const nfs3::Request& request) {
  Call made = call(request.procedure, &directory().credentials);
  made.item_position = to_u32(made.payload.size() + request.item_offset);
  made.payload.insert(made.payload.end(), request.arguments.begin(), request.arguments.end());
  return made;
}

Data Session::random_data(std::size_t size) {
  Data data(size);
  std::ranges::generate(data, [this] { return static_cast<std::byte>(context_.random()); });
  return data;
}

std::string Session::new_name() { return fmt::format("file{}", ++names_); }

}  // namespace rdmarpc::check
