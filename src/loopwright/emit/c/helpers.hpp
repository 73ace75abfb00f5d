/* What variants in C++ need besides helpers.h, or in place of its paragraphs of the same name. They need no header. */

template <class LW_A, class LW_B>
struct LW_same { static constexpr bool value = false; };
template <class LW_A> struct LW_same<LW_A, LW_A> { static constexpr bool value = true; };

#define LW_IS_CONSTANT(x, type) \
    (__builtin_constant_p(x) && LW_same<decltype(+(x)), decltype(+(type)0)>::value && sizeof +x == sizeof +(x))

/* Used only behind a test that x is a T. Elsewhere it just has to compile. */
template <class LW_T, class LW_U>
inline LW_T &LW_as(LW_U &LW_x) { return *(LW_T *)(void *)__builtin_addressof(LW_x); }

/* A private member, behind a test of its class's layout. */
template <class LW_T, class LW_U>
inline LW_T &LW_member(LW_U &LW_x, long LW_offset) {
    return *(LW_T *)(void *)((char *)__builtin_addressof(LW_x) + LW_offset);
}

template <template <class, unsigned long> class LW_A, class LW_T, unsigned long LW_N>
inline LW_T (&LW_elements(const LW_A<LW_T, LW_N> &LW_x))[LW_N] { return *(LW_T (*)[LW_N])(void *)LW_x.data(); }

/* Under other names, since omp.h may declare them with or without an exception specification. */
#ifdef _OPENMP
extern int LW_omp_threads() __asm__("omp_get_max_threads");
LW_HELPER long LW_threads() { return LW_omp_threads(); }
#else
LW_HELPER long LW_threads() { return 1; }
#endif

#ifdef _OPENMP
extern int LW_omp_thread() __asm__("omp_get_thread_num");
LW_HELPER long LW_thread() { return LW_omp_thread(); }
#else
LW_HELPER long LW_thread() { return 0; }
#endif
