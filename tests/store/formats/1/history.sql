BEGIN TRANSACTION;
CREATE TABLE format (
	version INTEGER NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "format" VALUES(1);
CREATE TABLE profiles (
	id TEXT NOT NULL, 
	time TEXT NOT NULL, 
	project TEXT NOT NULL, 
	name TEXT NOT NULL, 
	tags TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "profiles" VALUES('26ff9178d5c5b07f1d488e60f3969400','2026-12-31T03:57:36.897956+00:00','fixture','0663e604b617ee1da8fbccc4-1','{}');
INSERT INTO "profiles" VALUES('b3988793ee6ecb38e2107b8bc2e0218a','2026-12-31T03:57:36.898797+00:00','fixture','0663e604fc508fb37adf0045-1','{}');
INSERT INTO "profiles" VALUES('aacfb31c7c9a61094565f9ebee969ef4','2026-12-31T03:57:36.899357+00:00','fixture','0663e6053b099662845da466-1','{}');
INSERT INTO "profiles" VALUES('e4fb97315de9294faffc18e1dfed980e','2026-12-31T03:57:36.899995+00:00','fixture','0663e605a6a497e77635b6e1-1','{}');
CREATE TABLE searches (
	id TEXT NOT NULL, 
	run TEXT NOT NULL, 
	time TEXT NOT NULL, 
	generator TEXT NOT NULL, 
	project TEXT NOT NULL, 
	file TEXT NOT NULL, 
	region TEXT NOT NULL, 
	ordinal INTEGER NOT NULL, 
	line INTEGER NOT NULL, 
	last_line INTEGER NOT NULL, 
	tags TEXT NOT NULL, 
	cpu TEXT NOT NULL, 
	instruction_set TEXT NOT NULL, 
	compiler TEXT NOT NULL, 
	flags TEXT NOT NULL, 
	threads INTEGER NOT NULL, 
	processes INTEGER NOT NULL, 
	machine TEXT NOT NULL, 
	workload TEXT NOT NULL, 
	sizes TEXT NOT NULL, 
	options TEXT NOT NULL, 
	metric TEXT, 
	maximize BOOLEAN NOT NULL, 
	original_cost DOUBLE PRECISION NOT NULL, 
	counters TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "searches" VALUES('0663e604b617ee1da8fbccc4','0663e604a5c0d0de9d8e50df','2026-12-31T03:57:12.934424+00:00','0.1.0','fixture','sums.c','columns',0,10,13,'{"n":"2048"}','AMD EPYC','x86_64 avx512f','gcc 12.2.0','-O2',1,1,'{"host":"vm","system":"Linux","cores":2,"caches":[32768,1048576,33554432],"cache_line":64,"vector_bytes":16,"vector_registers":16}','{"arguments":[]}','{"N":[2048]}','{"runner":"rebuild","strategy":null,"seed":null,"reassociate":false}',NULL,0,0.057386787,'{"calls":1,"variant_calls":0,"fallback_calls":0,"first_variant_call":0,"flops":8388608}');
INSERT INTO "searches" VALUES('0663e604fc508fb37adf0045','0663e604f86f130c7f36e4d8','2026-12-31T03:57:17.536436+00:00','0.1.0','fixture','sums.c','rows',0,14,17,'{}','AMD EPYC','x86_64 avx512f','gcc 12.2.0','-O2',1,1,'{"host":"vm","system":"Linux","cores":2,"caches":[32768,1048576,33554432],"cache_line":64,"vector_bytes":16,"vector_registers":16}','{"arguments":[]}','{"N":[2048]}','{"runner":"rebuild","reassociate":false}',NULL,0,0.027182294,'{"calls":1,"variant_calls":0,"fallback_calls":0,"first_variant_call":0,"flops":4194304}');
INSERT INTO "searches" VALUES('0663e6053b099662845da466','0663e60533e1a59bd1b70bcc','2026-12-31T03:57:21.647035+00:00','0.1.0','fixture','sums.c','rows',0,14,17,'{}','AMD EPYC','x86_64 avx512f','gcc 12.2.0','-O2',1,1,'{"host":"vm","system":"Linux","cores":2,"caches":[32768,1048576,33554432],"cache_line":64,"vector_bytes":16,"vector_registers":16}','{"arguments":[]}','{"N":[2048]}','{"runner":"rebuild","reassociate":false}',NULL,0,0.02897702,'{"calls":1,"variant_calls":0,"fallback_calls":0,"first_variant_call":0,"flops":4194304}');
INSERT INTO "searches" VALUES('0663e605a6a497e77635b6e1','0663e60593b08042fbcf4ca8','2026-12-31T03:57:28.699070+00:00','0.1.0','fixture','shift.f90','shift',0,7,12,'{}','AMD EPYC','x86_64 avx512f','gfortran 12.2.0','-O2',1,1,'{"host":"vm","system":"Linux","cores":2,"caches":[32768,1048576,33554432],"cache_line":64,"vector_bytes":16,"vector_registers":16}','{"arguments":[]}','{"n":[2048]}','{"runner":"rebuild","strategy":null,"seed":null,"reassociate":false}',NULL,0,0.139918242,'{"calls":1,"variant_calls":0,"fallback_calls":0,"first_variant_call":0,"flops":8388608}');
CREATE TABLE threads (
	profile TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	metric TEXT NOT NULL, 
	node INTEGER NOT NULL, 
	context INTEGER NOT NULL, 
	thread INTEGER NOT NULL, 
	metadata TEXT NOT NULL, 
	events TEXT NOT NULL, 
	PRIMARY KEY (profile, number), 
	FOREIGN KEY(profile) REFERENCES profiles (id)
);
INSERT INTO "threads" VALUES('26ff9178d5c5b07f1d488e60f3969400',0,'TIME',0,0,0,'{"Metric Name":"TIME","CPU Type":"AMD EPYC","CPU Cores":"2","Hostname":"vm","OS Name":"Linux","UTC Time":"2026-12-31T03:57:13Z","loopwright.project":"fixture","loopwright.run":"0663e604a5c0d0de9d8e50df","loopwright.generator":"0.1.0","loopwright.original_cost":"0.057386787","loopwright.file":"sums.c","loopwright.region":"columns","loopwright.ordinal":"0","loopwright.cpu":"AMD EPYC","loopwright.instruction_set":"x86_64 avx512f","loopwright.compiler":"gcc 12.2.0","loopwright.flags":"-O2","loopwright.threads":"1","loopwright.processes":"1","loopwright.arguments":"[]","loopwright.recipe":"permute(i, j)","tag.n":"2048","size.N":"2048","choice.j.order":"i,j","choice.j.tile":"false","choice.j.jam":"1","choice.j.vectorize":"false","choice.j.unroll":"1"}','[{"name":"calls","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"variant_calls","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"fallback_calls","count":1.0,"greatest":0.0,"least":0.0,"mean":0.0,"sum_of_squares":0.0},{"name":"first_variant_call","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"flops","count":1.0,"greatest":8388608.0,"least":8388608.0,"mean":8388608.0,"sum_of_squares":70368744177664.0},{"name":"timings: trial","count":1.0,"greatest":1907.082,"least":1907.082,"mean":1907.082,"sum_of_squares":3636961.7547240006},{"name":"timings: confirmation","count":2.0,"greatest":1915.4650000000001,"least":1830.529,"mean":1872.997,"sum_of_squares":7019842.586066}]');
INSERT INTO "threads" VALUES('b3988793ee6ecb38e2107b8bc2e0218a',0,'TIME',0,0,0,'{"Metric Name":"TIME","CPU Type":"AMD EPYC","CPU Cores":"2","Hostname":"vm","OS Name":"Linux","UTC Time":"2026-12-31T03:57:18Z","loopwright.project":"fixture","loopwright.run":"0663e604f86f130c7f36e4d8","loopwright.generator":"0.1.0","loopwright.original_cost":"0.027182294","loopwright.file":"sums.c","loopwright.region":"rows","loopwright.ordinal":"0","loopwright.cpu":"AMD EPYC","loopwright.instruction_set":"x86_64 avx512f","loopwright.compiler":"gcc 12.2.0","loopwright.flags":"-O2","loopwright.threads":"1","loopwright.processes":"1","loopwright.arguments":"[]","loopwright.recipe":"tuned by hand","size.N":"2048"}','[{"name":"calls","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"variant_calls","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"fallback_calls","count":1.0,"greatest":0.0,"least":0.0,"mean":0.0,"sum_of_squares":0.0},{"name":"first_variant_call","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"flops","count":1.0,"greatest":4194304.0,"least":4194304.0,"mean":4194304.0,"sum_of_squares":17592186044416.0},{"name":"timings: trial","count":1.0,"greatest":3546.538,"least":3546.538,"mean":3546.538,"sum_of_squares":12577931.785444},{"name":"timings: confirmation","count":2.0,"greatest":3513.8489999999997,"least":3502.2920000000004,"mean":3508.0705,"sum_of_squares":24613184.048065}]');
INSERT INTO "threads" VALUES('aacfb31c7c9a61094565f9ebee969ef4',0,'TIME',0,0,0,'{"Metric Name":"TIME","CPU Type":"AMD EPYC","CPU Cores":"2","Hostname":"vm","OS Name":"Linux","UTC Time":"2026-12-31T03:57:23Z","loopwright.project":"fixture","loopwright.run":"0663e60533e1a59bd1b70bcc","loopwright.generator":"0.1.0","loopwright.original_cost":"0.02897702","loopwright.file":"sums.c","loopwright.region":"rows","loopwright.ordinal":"0","loopwright.cpu":"AMD EPYC","loopwright.instruction_set":"x86_64 avx512f","loopwright.compiler":"gcc 12.2.0","loopwright.flags":"-O2","loopwright.threads":"1","loopwright.processes":"1","loopwright.arguments":"[]","loopwright.recipe":"a baseline","size.N":"2048"}','[{"name":"calls","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"variant_calls","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"fallback_calls","count":1.0,"greatest":0.0,"least":0.0,"mean":0.0,"sum_of_squares":0.0},{"name":"first_variant_call","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"flops","count":1.0,"greatest":4194304.0,"least":4194304.0,"mean":4194304.0,"sum_of_squares":17592186044416.0},{"name":"timings: trial","count":1.0,"greatest":7591.045,"least":7591.045,"mean":7591.045,"sum_of_squares":57623964.192025}]');
INSERT INTO "threads" VALUES('e4fb97315de9294faffc18e1dfed980e',0,'TIME',0,0,0,'{"Metric Name":"TIME","CPU Type":"AMD EPYC","CPU Cores":"2","Hostname":"vm","OS Name":"Linux","UTC Time":"2026-12-31T03:57:29Z","loopwright.project":"fixture","loopwright.run":"0663e60593b08042fbcf4ca8","loopwright.generator":"0.1.0","loopwright.original_cost":"0.139918242","loopwright.file":"shift.f90","loopwright.region":"shift","loopwright.ordinal":"0","loopwright.cpu":"AMD EPYC","loopwright.instruction_set":"x86_64 avx512f","loopwright.compiler":"gfortran 12.2.0","loopwright.flags":"-O2","loopwright.threads":"1","loopwright.processes":"1","loopwright.arguments":"[]","loopwright.recipe":"permute(j, i)","size.n":"2048","choice.i.order":"j,i","choice.i.tile":"false","choice.i.jam":"1","choice.i.vectorize":"false","choice.i.unroll":"1"}','[{"name":"calls","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"variant_calls","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"fallback_calls","count":1.0,"greatest":0.0,"least":0.0,"mean":0.0,"sum_of_squares":0.0},{"name":"first_variant_call","count":1.0,"greatest":1.0,"least":1.0,"mean":1.0,"sum_of_squares":1.0},{"name":"flops","count":1.0,"greatest":8388608.0,"least":8388608.0,"mean":8388608.0,"sum_of_squares":70368744177664.0},{"name":"timings: trial","count":1.0,"greatest":5068.178,"least":5068.178,"mean":5068.178,"sum_of_squares":25686428.239684},{"name":"timings: confirmation","count":3.0,"greatest":7424.437,"least":6737.808,"mean":7138.422666666666,"sum_of_squares":153126664.050362}]');
CREATE TABLE timers (
	profile TEXT NOT NULL, 
	thread INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	calls DOUBLE PRECISION NOT NULL, 
	child_calls DOUBLE PRECISION NOT NULL, 
	"exclusive" DOUBLE PRECISION NOT NULL, 
	inclusive DOUBLE PRECISION NOT NULL, 
	groups TEXT NOT NULL, 
	callers TEXT NOT NULL, 
	parameters TEXT NOT NULL, 
	file TEXT, 
	line INTEGER, 
	last_line INTEGER, 
	PRIMARY KEY (profile, thread, number), 
	FOREIGN KEY(profile, thread) REFERENCES threads (profile, number)
);
INSERT INTO "timers" VALUES('26ff9178d5c5b07f1d488e60f3969400',0,0,'Loop: columns [{sums.c} {10,1}-{13,1}]',1.0,0.0,1907.082,1907.082,'["TAU_USER"]','[]','{}','sums.c',10,13);
INSERT INTO "timers" VALUES('b3988793ee6ecb38e2107b8bc2e0218a',0,0,'Loop: rows [{sums.c} {14,1}-{17,1}]',1.0,0.0,3546.538,3546.538,'["TAU_USER"]','[]','{}','sums.c',14,17);
INSERT INTO "timers" VALUES('aacfb31c7c9a61094565f9ebee969ef4',0,0,'Loop: rows [{sums.c} {14,1}-{17,1}]',1.0,0.0,7591.045,7591.045,'["TAU_USER"]','[]','{}','sums.c',14,17);
INSERT INTO "timers" VALUES('e4fb97315de9294faffc18e1dfed980e',0,0,'Loop: shift [{shift.f90} {7,1}-{12,1}]',1.0,0.0,5068.178,5068.178,'["TAU_USER"]','[]','{}','shift.f90',7,12);
CREATE TABLE timings (
	search TEXT NOT NULL, 
	trial INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	stage TEXT NOT NULL, 
	value DOUBLE PRECISION NOT NULL, 
	counters TEXT NOT NULL, 
	PRIMARY KEY (search, trial, number), 
	FOREIGN KEY(search) REFERENCES searches (id)
);
INSERT INTO "timings" VALUES('0663e604b617ee1da8fbccc4',0,1,'trial',0.064425402,'{}');
INSERT INTO "timings" VALUES('0663e604b617ee1da8fbccc4',0,2,'trial',0.058493921,'{}');
INSERT INTO "timings" VALUES('0663e604b617ee1da8fbccc4',0,3,'trial',0.057386787,'{}');
INSERT INTO "timings" VALUES('0663e604b617ee1da8fbccc4',1,4,'trial',0.001907082,'{"calls":1,"variant_calls":1,"fallback_calls":0,"first_variant_call":1,"flops":8388608}');
INSERT INTO "timings" VALUES('0663e604b617ee1da8fbccc4',0,5,'confirmation',0.058114688,'{}');
INSERT INTO "timings" VALUES('0663e604b617ee1da8fbccc4',0,6,'confirmation',0.058361655,'{}');
INSERT INTO "timings" VALUES('0663e604b617ee1da8fbccc4',1,7,'confirmation',0.001830529,'{}');
INSERT INTO "timings" VALUES('0663e604b617ee1da8fbccc4',1,8,'confirmation',0.001915465,'{}');
INSERT INTO "timings" VALUES('0663e604fc508fb37adf0045',0,1,'trial',0.032586021,'{}');
INSERT INTO "timings" VALUES('0663e604fc508fb37adf0045',0,2,'trial',0.02830402,'{}');
INSERT INTO "timings" VALUES('0663e604fc508fb37adf0045',0,3,'trial',0.027182294,'{}');
INSERT INTO "timings" VALUES('0663e604fc508fb37adf0045',1,4,'trial',0.003546538,'{"calls":1,"variant_calls":1,"fallback_calls":0,"first_variant_call":1,"flops":4194304}');
INSERT INTO "timings" VALUES('0663e604fc508fb37adf0045',0,5,'confirmation',0.028369026,'{}');
INSERT INTO "timings" VALUES('0663e604fc508fb37adf0045',0,6,'confirmation',0.028506691,'{}');
INSERT INTO "timings" VALUES('0663e604fc508fb37adf0045',1,7,'confirmation',0.003502292,'{}');
INSERT INTO "timings" VALUES('0663e604fc508fb37adf0045',1,8,'confirmation',0.003513849,'{}');
INSERT INTO "timings" VALUES('0663e6053b099662845da466',0,1,'trial',0.02897702,'{}');
INSERT INTO "timings" VALUES('0663e6053b099662845da466',0,2,'trial',0.050598194,'{}');
INSERT INTO "timings" VALUES('0663e6053b099662845da466',0,3,'trial',0.057869304,'{}');
INSERT INTO "timings" VALUES('0663e6053b099662845da466',1,4,'trial',0.007591045,'{"calls":1,"variant_calls":1,"fallback_calls":0,"first_variant_call":1,"flops":4194304}');
INSERT INTO "timings" VALUES('0663e605a6a497e77635b6e1',0,1,'trial',0.139918242,'{}');
INSERT INTO "timings" VALUES('0663e605a6a497e77635b6e1',1,2,'trial',0.005068178,'{"calls":1,"variant_calls":1,"fallback_calls":0,"first_variant_call":1,"flops":8388608}');
INSERT INTO "timings" VALUES('0663e605a6a497e77635b6e1',0,3,'confirmation',0.110180622,'{}');
INSERT INTO "timings" VALUES('0663e605a6a497e77635b6e1',0,4,'confirmation',0.092091704,'{}');
INSERT INTO "timings" VALUES('0663e605a6a497e77635b6e1',0,5,'confirmation',0.107368575,'{}');
INSERT INTO "timings" VALUES('0663e605a6a497e77635b6e1',1,6,'confirmation',0.006737808,'{}');
INSERT INTO "timings" VALUES('0663e605a6a497e77635b6e1',1,7,'confirmation',0.007424437,'{}');
INSERT INTO "timings" VALUES('0663e605a6a497e77635b6e1',1,8,'confirmation',0.007253023,'{}');
CREATE TABLE trials (
	search TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	time TEXT NOT NULL, 
	trace TEXT NOT NULL, 
	recipe TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	cost DOUBLE PRECISION, 
	relative DOUBLE PRECISION, 
	difference DOUBLE PRECISION, 
	counters TEXT NOT NULL, 
	recalled BOOLEAN NOT NULL, 
	identity TEXT, 
	space TEXT, 
	PRIMARY KEY (search, number), 
	FOREIGN KEY(search) REFERENCES searches (id)
);
INSERT INTO "trials" VALUES('0663e604b617ee1da8fbccc4',1,'2026-12-31T03:57:13.277252+00:00','[{"name":"j.order","value":"i,j","offered":["i,j","j,i"],"first":"i,j"},{"name":"j.tile","value":false,"offered":[false,true],"first":false},{"name":"j.jam","value":1,"offered":[1,2,4,6,8,12],"first":1},{"name":"j.vectorize","value":false,"offered":[false,true],"first":false},{"name":"j.unroll","value":1,"offered":[1,2,4,8],"first":1}]','permute(i, j)','timed','',0.001907082,3.32320748328356480039e-02,0.0,'{"calls":1,"variant_calls":1,"fallback_calls":0,"first_variant_call":1,"flops":8388608}',0,'00caedd0c887ec12cd93599712ac8068','6d869f0475a3559f0c5e925bd7b0a15b');
INSERT INTO "trials" VALUES('0663e604b617ee1da8fbccc4',2,'2026-12-31T03:57:13.604083+00:00','[{"name":"j.order","value":"j,i","offered":["i,j","j,i"],"first":"i,j"},{"name":"j.tile","value":true,"offered":[false,true],"first":true},{"name":"j.tile_rows","value":32,"offered":[8,16,32,64,128,256],"first":32},{"name":"j.tile_columns","value":32,"offered":[8,16,32,64,128,256,512,1024],"first":32},{"name":"j.jam","value":1,"offered":[1,2,4,6,8,12],"first":1},{"name":"j.unroll","value":1,"offered":[1,2,4,8],"first":1}]','tile(j=32, i=32)','cut short','',0.013814164,2.40720289846511170672e-01,NULL,'{}',0,'f4754234e1778cac64ee3e74c3d14e6f','6d869f0475a3559f0c5e925bd7b0a15b');
INSERT INTO "trials" VALUES('0663e604fc508fb37adf0045',1,'2026-12-31T03:57:18.351686+00:00','[]','tuned by hand','timed','',0.003546538,1.3047235821965577629e-01,0.0,'{"calls":1,"variant_calls":1,"fallback_calls":0,"first_variant_call":1,"flops":4194304}',0,NULL,NULL);
INSERT INTO "trials" VALUES('0663e6053b099662845da466',1,'2026-12-31T03:57:23.470350+00:00','[]','a baseline','timed','',0.007591045,2.6196775927959464747e-01,0.0,'{"calls":1,"variant_calls":1,"fallback_calls":0,"first_variant_call":1,"flops":4194304}',0,NULL,NULL);
INSERT INTO "trials" VALUES('0663e605a6a497e77635b6e1',1,'2026-12-31T03:57:29.647780+00:00','[{"name":"i.order","value":"j,i","offered":["j,i","i,j"],"first":"j,i"},{"name":"i.tile","value":false,"offered":[false,true],"first":false},{"name":"i.jam","value":1,"offered":[1,2,4,6,8,12],"first":1},{"name":"i.vectorize","value":false,"offered":[false,true],"first":false},{"name":"i.unroll","value":1,"offered":[1,2,4,8],"first":1}]','permute(j, i)','timed','',0.005068178,3.62224248071956189676e-02,0.0,'{"calls":1,"variant_calls":1,"fallback_calls":0,"first_variant_call":1,"flops":8388608}',0,'61d2804dfca4f91f72ed95f1711effd0','e40a0b7169ffb920e59f4d4c5fee2c86');
CREATE INDEX searches_by_region ON searches (file, region);
CREATE INDEX trials_by_rank ON trials (space, relative);
CREATE INDEX trials_by_identity ON trials (identity, time);
CREATE INDEX trials_by_space ON trials (space, identity);
COMMIT;
