; What a C++ compiler would not write. main ends by an exception, which nothing here catches.
declare void @throw_int()
declare i32 @__gxx_personality_v0(...)
@_ZTId = external constant i8*

define internal i32 @square(i32 %x) readnone nounwind {
  %y = mul i32 %x, %x
  ret i32 %y
}

; A million frames would not fit on the stack.
define i32 @even(i32 %n) noinline {
  %ends = icmp eq i32 %n, 0
  br i1 %ends, label %end, label %next
next:
  %m = sub i32 %n, 1
  %r = musttail call i32 @odd(i32 %m)
  ret i32 %r
end:
  ret i32 1
}

define i32 @odd(i32 %n) noinline {
  %m = sub i32 %n, 1
  %r = musttail call i32 @even(i32 %m)
  ret i32 %r
}

define tailcc void @spin(i32 %n) noinline {
  %ends = icmp eq i32 %n, 0
  br i1 %ends, label %end, label %next
next:
  %m = sub i32 %n, 1
  tail call tailcc void @spin(i32 %m)
  ret void
end:
  ret void
}

define private void @passes() {
  call void @throw_int()
  ret void
}

define void @skipped() "jitbeacon-skip" noinline {
  call void @passes()
  ret void
}

; Its pad takes for granted that the exception is the one that it asked for.
define void @wants_double() noinline personality i32 (...)* @__gxx_personality_v0 {
  invoke void @skipped() to label %end unwind label %pad
pad:
  %caught = landingpad { i8*, i32 } catch i8** @_ZTId
  br label %end
end:
  ret void
}

define i32 @main() {
  call i32 @square(i32 2) readnone
  %late = alloca i32
  call i32 @square(i32 2) readnone
  call i32 @even(i32 1000000)
  call tailcc void @spin(i32 999999)
  call void @wants_double()
  ret i32 0
}
