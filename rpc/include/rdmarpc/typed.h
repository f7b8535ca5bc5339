// The types in the clients and servers that rdmarpc_add_service() generates.
#pragma once

#include <functional>

#include <rdmarpc/client.h>
#include <rdmarpc/server.h>
#include <rdmarpc/typed_xdr.h>

namespace rdmarpc {

/// A procedure's "void" and "string". Plain values.
struct Void {};
using String = char*;

/// The bytes of one of rpcgen's opaques, such as `args.data`.
template <typename Opaque>
Bytes bytes_of(const Opaque& opaque) {
  const auto& [size, data] = opaque;
  return std::as_bytes(std::span(data, size));
}

/// Converts to any of rpcgen's opaques, which then points at the same bytes. A plain value.
struct AsOpaque {
  Bytes bytes;
  template <typename Opaque>
    requires std::is_aggregate_v<Opaque>
  operator Opaque() const {
    // More than 4 GiB becomes a size that no encoder accepts.
    return {static_cast<unsigned>(std::min<std::size_t>(bytes.size(), UINT32_MAX)),
            const_cast<char*>(reinterpret_cast<const char*>(bytes.data()))};
  }
};

/// Converts to one of rpcgen's strings, which then points at the same text. A plain value.
struct AsString {
  const char* text;
  operator String() const { return const_cast<String>(text); }
};

/// Decoded results. They, and all that they point to, last as long as this.
///
/// Threads: any, one at a time.
template <typename T>
class TypedReply {
 public:
  static Result<TypedReply> decode(Result<Reply> outcome, const xdr::Codec<T>& codec) try {
    if (!outcome) return outcome.error();
    const T* const value = codec.decode_results(*outcome);
    if (value != nullptr) return TypedReply(*std::move(outcome), value);
    return outcome->decoding_error();
  } catch (const std::bad_alloc&) {
    return Error{ErrorKind::kNoResources, "out of memory", true};
  }

  [[nodiscard]] const T& results() const& { return *value_; }
  [[nodiscard]] const T& results() const&& = delete;
  /// Which of Client::addresses() has answered.
  [[nodiscard]] std::size_t address() const { return reply_.address(); }

 private:
  TypedReply(Reply reply, const T* value) : reply_(std::move(reply)), value_(value) {}
  Reply reply_;
  const T* value_;
};

/// A call that is ready to go: wait() for it, give it a callback with then(), or co_await it.
/// Its bulk arguments and result memory must stay valid until it completes.
///
/// Threads: any, one at a time. The rules of Client::call() apply.
template <typename T>
class [[nodiscard]] TypedCall {
 public:
  using Outcome = Result<TypedReply<T>>;

  TypedCall(Client& client, Call call, const xdr::Codec<T>& codec)
      : client_(&client), call_(std::move(call)), codec_(&codec) {}

  TypedCall timeout(std::chrono::nanoseconds time) && {
    call_.timeout(time);
    return std::move(*this);
  }
  TypedCall resendable(bool safe = true) && {
    call_.resendable(safe);
    return std::move(*this);
  }
  TypedCall resendable_to_same_address() && {
    call_.resendable_to_same_address();
    return std::move(*this);
  }
  TypedCall via(std::size_t address) && {
    call_.via(address);
    return std::move(*this);
  }
  [[nodiscard]] CallId id() const { return call_.id(); }

  Outcome wait() && { return TypedReply<T>::decode(client_->call(std::move(call_)), *codec_); }

  /// `done` takes an Outcome. Captures of up to 40 bytes need no allocation.
  template <typename Done>
  void then(Done done) && {
    client_->call(std::move(call_),
                  [codec = codec_, done = std::move(done)](Result<Reply> outcome) mutable {
                    done(TypedReply<T>::decode(std::move(outcome), *codec));
                  });
  }

  auto operator co_await() && {
    struct Awaiter : Client::Awaiter {
      Awaiter(TypedCall& call)
          : Client::Awaiter(*call.client_, std::move(call.call_)), codec(call.codec_) {}
      Outcome await_resume() {
        return TypedReply<T>::decode(Client::Awaiter::await_resume(), *codec);
      }
      const xdr::Codec<T>* codec;
    };
    return Awaiter(*this);
  }

 private:
  Client* client_;
  Call call_;
  const xdr::Codec<T>* codec_;
};

/// Answers one call, once; dropped unanswered, it answers SYSTEM_ERR. The handler's arguments stay
/// valid until it has answered.
///
/// Threads: any, one at a time.
template <typename T>
class Responder {
 public:
  Responder(Request request, const xdr::Codec<T>& codec)
      : request_(std::move(request)), codec_(&codec) {}

  /// For the caller's address and credentials, and for memory.
  Request& request() { return request_; }

  /// Bulk fields are not copied: they must point into the arguments, into request().allocate(), or
  /// at memory that stays unchanged until request().on_release(). All else is copied now.
  void reply(const T& results) {
    codec_->encode(request_.results(), results);
    std::move(request_).reply();
  }
  template <std::same_as<char> Char>
  void reply(const Char* text)
    requires std::is_same_v<T, String>
  {
    reply(String(AsString{text}));
  }
  void reply()
    requires std::is_same_v<T, Void>
  {
    std::move(request_).reply();
  }
  void reject(Status status) { std::move(request_).reject(status); }

 private:
  Request request_;
  const xdr::Codec<T>* codec_;
};

/// Where each procedure of a service runs. A plain value.
class Placement {
 public:
  Placement(RunOn all = RunOn::kLoop) : choose_([all](std::uint32_t) { return all; }) {}
  template <std::invocable<std::uint32_t> Choose>
  Placement(Choose choose) : choose_(std::move(choose)) {}
  RunOn operator()(std::uint32_t procedure) const { return choose_(procedure); }

 private:
  std::function<RunOn(std::uint32_t)> choose_;
};

namespace xdr {

template <typename Service, typename Method, typename Args, typename Results>
Server::Handler make_handler(Service& service, Method method, const Codec<Args>& args,
                             const Codec<Results>& results) {
  return [&service, method, &args, &results](Request request) {
    if constexpr (std::is_same_v<Args, Void>) {
      static_cast<void>(args);
      (service.*method)({std::move(request), results});
    } else if (const Args* const decoded = args.decode_args(request)) {
      (service.*method)(*decoded, {std::move(request), results});
    } else {
      std::move(request).reject(Status::kGarbageArgs);
    }
  };
}

/// For a procedure that has a MAX_REPLY.
inline Server::Handler with_max_results(std::size_t bytes, Server::Handler handler) {
  return [bytes, handler = std::move(handler)](Request request) mutable {
    request.declare_max_results(bytes);
    handler(std::move(request));
  };
}

}  // namespace xdr
}  // namespace rdmarpc
