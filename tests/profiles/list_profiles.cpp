// Prints the profiles that one software device plays.   list_profiles rxe|siw
#include <iostream>

#include "tests/profiles/families.h"

int main(int count, char** arguments) {
  if (count != 2) return 2;
  for (const rdmarpc::profiles::Family& family : rdmarpc::profiles::families()) {
    if (family.base() == arguments[1]) std::cout << family.name << '\n';
  }
}
