; What a Lisp compiler might make, for tests/llvm/lisp.cpp. Pointers are typed, for LLVM 14.
source_filename = "run all.lisp"

declare i32 @cc_apply(i32 (i32)*, i32)
declare void @cc_throw()
declare i32 @__gxx_personality_v0(...)
declare i8* @__cxa_begin_catch(i8*)
declare void @__cxa_end_catch()

@functions = constant [4 x i32 (i32)*] [
  i32 (i32)* @"COMMON-LISP-USER::RUN ALL",
  i32 (i32)* @"(METHOD SHARED-INITIALIZE :AFTER (STANDARD-OBJECT T))",
  i32 (i32)* @"(LAMBDA (X) IN RUN ALL)",
  i32 (i32)* @"(CATCH 'DONE)"]

define i32 @"COMMON-LISP-USER::RUN ALL"(i32 %x) !dbg !10 {
  %y = call i32 @cc_apply(i32 (i32)* @"(METHOD SHARED-INITIALIZE :AFTER (STANDARD-OBJECT T))", i32 %x), !dbg !20
  ret i32 %y, !dbg !20
}

define internal i32 @"(METHOD SHARED-INITIALIZE :AFTER (STANDARD-OBJECT T))"(i32 %x) !dbg !11 {
  %y = call i32 @cc_apply(i32 (i32)* @"(LAMBDA (X) IN RUN ALL)", i32 %x), !dbg !21
  ret i32 %y, !dbg !21
}

define private i32 @"(LAMBDA (X) IN RUN ALL)"(i32 %x) !dbg !12 {
start:
  br label %loop, !dbg !22
loop:
  %i = phi i32 [0, %start], [%next, %loop]
  %old = phi i32 [%x, %start], [%new, %loop]
  %square = mul i32 %old, %old, !dbg !24
  %new = xor i32 %square, %i, !dbg !24
  %next = add i32 %i, 1, !dbg !24
  %ends = icmp eq i32 %next, 200000, !dbg !24
  br i1 %ends, label %end, label %loop, !dbg !24
end:
  ret i32 %new, !dbg !22
}

define i32 @"(CATCH 'DONE)"(i32 %x) personality i32 (...)* @__gxx_personality_v0 {
  invoke void @cc_throw() to label %returned unwind label %caught
returned:
  ret i32 0
caught:
  %pad = landingpad {i8*, i32} catch i8* null
  %exception = extractvalue {i8*, i32} %pad, 0
  call i8* @__cxa_begin_catch(i8* %exception)
  call void @__cxa_end_catch()
  ret i32 %x
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "run all.lisp", directory: "/src")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !DISubroutineType(types: !{})
!10 = distinct !DISubprogram(name: "COMMON-LISP-USER::RUN ALL", file: !1, line: 10, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!11 = distinct !DISubprogram(name: "(METHOD SHARED-INITIALIZE :AFTER (STANDARD-OBJECT T))", file: !1, line: 20, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!12 = distinct !DISubprogram(name: "(LAMBDA (X) IN RUN ALL)", file: !1, line: 30, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!13 = distinct !DISubprogram(name: "(FLET NEXT STEP)", file: !1, line: 40, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!14 = distinct !DISubprogram(name: "next", linkageName: "_ZN4core4nextEi", file: !1, line: 50, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!20 = !DILocation(line: 11, scope: !10)
!21 = !DILocation(line: 21, scope: !11)
!22 = !DILocation(line: 31, scope: !12)
!23 = !DILocation(line: 41, scope: !13, inlinedAt: !22)
!24 = !DILocation(line: 51, scope: !14, inlinedAt: !23)
