#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace rdmarpc {

template <typename Signature>
class UniqueFunction;

/// C++23's std::move_only_function, with a promise: captures of up to 48 bytes need no allocation.
/// For one thread at a time.
template <typename R, typename... Args>
class UniqueFunction<R(Args...)> {
 public:
  UniqueFunction() = default;

  template <typename F>
    requires(!std::is_same_v<F, UniqueFunction> && std::is_invocable_r_v<R, F&, Args...>)
  UniqueFunction(F function) {
    if constexpr (sizeof(F) <= kInlineBytes && alignof(F) <= alignof(void*) &&
                  std::is_nothrow_move_constructible_v<F>) {
      store(std::move(function));
    } else {
      store([boxed = std::make_unique<F>(std::move(function))](Args... args) -> R {
        return (*boxed)(std::forward<Args>(args)...);
      });
    }
  }

  UniqueFunction(UniqueFunction&& other) noexcept { take(other); }
  UniqueFunction& operator=(UniqueFunction&& other) noexcept {
    if (this != &other) {
      clear();
      take(other);
    }
    return *this;
  }
  ~UniqueFunction() { clear(); }

  explicit operator bool() const { return invoke_ != nullptr; }
  // NOLINTNEXTLINE(*-unnecessary-value-param): they are moved on.
  R operator()(Args... args) { return invoke_(storage_.data(), std::forward<Args>(args)...); }

 private:
  static constexpr std::size_t kInlineBytes = 48;

  template <typename F>
  void store(F function) {
    new (storage_.data()) F(std::move(function));
    invoke_ = [](void* self, Args&&... args) -> R {
      return static_cast<R>((*static_cast<F*>(self))(std::forward<Args>(args)...));
    };
    relocate_ = [](void* from, void* to) {
      if (to != nullptr) new (to) F(std::move(*static_cast<F*>(from)));
      static_cast<F*>(from)->~F();
    };
  }
  void take(UniqueFunction& other) {
    invoke_ = std::exchange(other.invoke_, nullptr);
    relocate_ = other.relocate_;
    if (invoke_ != nullptr) relocate_(other.storage_.data(), storage_.data());
  }
  void clear() {
    if (std::exchange(invoke_, nullptr) != nullptr) relocate_(storage_.data(), nullptr);
  }

  alignas(void*) std::array<std::byte, kInlineBytes> storage_{};
  R (*invoke_)(void*, Args&&...) = nullptr;
  void (*relocate_)(void* from, void* to) = nullptr;
};

}  // namespace rdmarpc
