BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('e43177bfe90b');
CREATE TABLE assignment (
	id VARCHAR(32) NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	duedate DATETIME, 
	course_id VARCHAR(128) NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (name), 
	FOREIGN KEY(course_id) REFERENCES course (id)
);
INSERT INTO "assignment" VALUES('70281711106b4dd0b723a2b1ba7b8b24','hw','2027-03-05 22:00:00.000000','test');
CREATE TABLE autograder_arrival (
	assignment VARCHAR(128) NOT NULL, 
	student VARCHAR(128) NOT NULL, 
	clock DATETIME, 
	stamp DATETIME, 
	late BOOLEAN, 
	PRIMARY KEY (assignment, student)
);
CREATE TABLE autograder_arrival_2 (
	assignment VARCHAR(128) NOT NULL, 
	student VARCHAR(128) NOT NULL, 
	clock VARCHAR(40), 
	stamp VARCHAR(40), 
	late BOOLEAN, 
	extension VARCHAR(40), 
	draft BOOLEAN NOT NULL, 
	PRIMARY KEY (assignment, student)
);
INSERT INTO "autograder_arrival_2" VALUES('hw','s_a','2027-03-05T16:00:00','2027-03-05T21:00:00',NULL,NULL,0);
INSERT INTO "autograder_arrival_2" VALUES('hw','s_b','2027-03-06T09:00:00','2027-03-06T14:00:00',NULL,NULL,0);
INSERT INTO "autograder_arrival_2" VALUES('hw','s_c','2027-03-07T09:00:00','2027-03-07T14:00:00',NULL,NULL,0);
INSERT INTO "autograder_arrival_2" VALUES('hw','s_d','2027-03-08T09:00:00','2027-03-08T14:00:00',NULL,NULL,0);
INSERT INTO "autograder_arrival_2" VALUES('hw','s_e','2027-03-05T10:00:00','2027-03-05T15:00:00',NULL,NULL,0);
CREATE TABLE autograder_deadline (
	id VARCHAR(32) NOT NULL, 
	setting TEXT NOT NULL, 
	seconds TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "autograder_deadline" VALUES('70281711106b4dd0b723a2b1ba7b8b24','2027-03-05 22:00:00','[1804284000.0, null]');
INSERT INTO "autograder_deadline" VALUES('c46192b098d6426fb0455a699602c0c8','2 days','[172800.0, null]');
CREATE TABLE autograder_group (
	assignment VARCHAR(128) NOT NULL, 
	student VARCHAR(128) NOT NULL, 
	name TEXT NOT NULL, 
	from_download BOOLEAN NOT NULL, 
	PRIMARY KEY (assignment, student)
);
INSERT INTO "autograder_group" VALUES('hw','s_a','Team 1',0);
INSERT INTO "autograder_group" VALUES('hw','s_g','Team 1',0);
CREATE TABLE autograder_operation (
	id VARCHAR(64) NOT NULL, 
	result TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE autograder_original_answer (
	id VARCHAR(32) NOT NULL, 
	digest VARCHAR(64) NOT NULL, 
	comment TEXT, 
	PRIMARY KEY (id)
);
CREATE TABLE autograder_record (
	assignment VARCHAR(128) NOT NULL, 
	student VARCHAR(128) NOT NULL, 
	format INTEGER NOT NULL, 
	submission VARCHAR(64) NOT NULL, 
	source VARCHAR(64) NOT NULL, 
	environment VARCHAR(64) NOT NULL, 
	status VARCHAR(16) NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (assignment, student)
);
INSERT INTO "autograder_record" VALUES('hw','s_a',4,'3b4f28d2d074f044ba6f8ed5eb7e35eb1a1751a8a10325c7a86ac2ea86dca3cb','4934b5e68ae393d34f591a130ff09d6e01d586279bb5c6d03ccdd5046cdc4c30','f40775ab5d04ac6ccdabafe4b82ef188f67f2d6631b2b8ec69d47deb1636b2d1','graded','{"revision":"32325c950bc040de8a1c8003cabead94","checksum":4188239272,"auto_score":5.0,"notes":[],"questions":[{"notebook":"hw","question":"total","answer":"def total(values):\n    return sum(map(abs, values))","digest":"f80220fb0ad86109.1df2fef242db61c2","blank":false,"cells":[{"cell":"total-visible","share":0,"stated_points":null,"causes":[{"kind":"test_raised","facts":{"error":"AssertionError"},"entry":[]}],"mistakes":[],"details":[],"checks":[]},{"cell":"total-hidden","share":0.0,"stated_points":null,"causes":[{"kind":"known_mistake","facts":{"name":"unsquared","text":"The values are added without being squared."},"entry":[]}],"mistakes":[{"kind":"known_mistake","facts":{"name":"unsquared","text":"The values are added without being squared."},"entry":[]}],"details":[{"kind":"case_differs","facts":{"case":1,"got":"350.56329960782523","expected":"61536.52083839844"},"entry":[]}],"checks":[{"weight":1.0,"passed":false,"causes":[{"kind":"known_mistake","facts":{"name":"unsquared","text":"The values are added without being squared."},"entry":[]}],"details":[{"kind":"case_differs","facts":{"case":1,"got":"350.56329960782523","expected":"61536.52083839844"},"entry":[]}],"name":"","example":{"tried":"import numpy as np\nprint(total(np.array([167.0, 145.0])))","expected":"48914.0","got":"312.0","line":"","pattern":[],"notes":[]},"behaviour":"a457892b8fa8"}]}]},{"notebook":"hw","question":"length","answer":"def length(values):\n    return total(values) ** 0.5","digest":"af33923a9f717590.38b2e1ed7122b683","blank":false,"cells":[{"cell":"length-visible","share":0,"stated_points":null,"causes":[{"kind":"test_raised","facts":{"error":"AssertionError"},"entry":[]}],"mistakes":[],"details":[],"checks":[]},{"cell":"length-hidden","share":1.0,"stated_points":null,"causes":[{"kind":"helpers_replaced","facts":{"names":["total"]},"entry":[]}],"mistakes":[],"details":[],"checks":[{"weight":1.0,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"facts","answer":"facts = {''negative'': ''yes'', ''length'': 10}","digest":"6f9dcb81e5a7c8e1.61fcc8a89032ccf9","blank":false,"cells":[{"cell":"facts-hidden","share":0.5,"stated_points":null,"causes":[{"kind":"known_mistake","facts":{"name":"yes","text":"A root is never negative."},"entry":["negative"]}],"mistakes":[{"kind":"known_mistake","facts":{"name":"yes","text":"A root is never negative."},"entry":["negative"]}],"details":[{"kind":"value_given","facts":{"got":"''yes''"},"entry":[]}],"checks":[{"weight":0.5,"passed":false,"causes":[{"kind":"known_mistake","facts":{"name":"yes","text":"A root is never negative."},"entry":["negative"]}],"details":[{"kind":"value_given","facts":{"got":"''yes''"},"entry":[]}],"name":"","example":null,"behaviour":""},{"weight":0.5,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"why","answer":"Signs cancel.","digest":"8b0369eefde0d884.e3b0c44298fc1c14","blank":false,"cells":[{"cell":"why","share":null,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]}]},{"notebook":"hw","question":"tidy","answer":"","digest":"51aed366830ca484.b0c8524bc733317b","blank":false,"cells":[{"cell":"tidy","share":null,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]}]}],"ended_with_number":[],"basis":{"edition":{"authored":"48259929abf2852a3b6867430cb5deaebfe4d72ddd4e890be52c566c06fa4a9d","code":"b12cd7a0fb72616f3aa8d04109f3f8a71e494cb152e1d55c33f281bbcc68d56c","models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","text":"97c5d0784c3705acd695c572ae17e4d1031369db1ce689aa485305ae54812b61","kit":"558270d7edb1","points":[["hw","total-visible",0.0],["hw","total-hidden",4.0],["hw","length-visible",0.0],["hw","length-hidden",4.0],["hw","facts-hidden",2.0],["hw","why",2.0],["hw","tidy",1.0]],"headings":[["hw","total","1. Squares"],["hw","length","2. Length"],["hw","facts","Two facts"],["hw","why","3. Why squares?"],["hw","tidy","4. Tidiness"]],"hints":{"The values are added without being squared.":0,"A root is never negative.":2}},"trial":{"failed":[],"ends_with_score":[],"ends_with_verdict":[],"models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","conditions":"a6470afb8a924bb5eb71832123452bb744fa0922e65da3f7448e0258f503113d","ends_with_number":[],"dependencies":[]},"imports":["autograder","math","numpy"],"libraries":"8402d858afa90db66a6ac74ea1e39aa971b00539934d057b46d4b7ac59c83fab","dependencies":[],"settings":{"cell_timeout":["0d99aae3df50"],"notebook_timeout":["a01207769339"],"question_timeouts":["2925a7b52010"],"memory_mb":["2f7b0fc3d6dd"],"disk_mb":["19e9d1e05097"],"processes":["9782456255fe"],"readable":["2925a7b52010"],"environment":["2925a7b52010"],"kernel_name":["3ab190cc1597"],"kernel_arguments":["6af22f1bc2d9"],"ignored_stderr_pattern":["3ab190cc1597"],"instructor_modules":["6af22f1bc2d9"],"editable":["6af22f1bc2d9"],"seed":["29eeaa5bd2f0"],"ClearSolutions":["2925a7b52010"],"ClearHiddenTests":["2925a7b52010"],"ClearMarkScheme":["2925a7b52010"],"InstantiateTests":["2925a7b52010"],"LockCells":["2925a7b52010"],"readable_files":["2925a7b52010"]},"plan_digest":"3d5cdf95f38b4dbec97361bebc4f891bb677c3daad95ded3a0a9955158c06ba3"}}');
INSERT INTO "autograder_record" VALUES('hw','s_b',4,'3641af42ff92906606237163f0d931fc315aae220895b98ac525477ac168372b','4934b5e68ae393d34f591a130ff09d6e01d586279bb5c6d03ccdd5046cdc4c30','f40775ab5d04ac6ccdabafe4b82ef188f67f2d6631b2b8ec69d47deb1636b2d1','graded','{"revision":"55468a7f9f324fd3b72bb5f89e7bbf42","checksum":1264275060,"auto_score":10.0,"notes":[],"questions":[{"notebook":"hw","question":"total","answer":"def total(values):\n    return sum(v * v for v in values)","digest":"8912a08bfce132c4.4450cb4303b19268","blank":false,"cells":[{"cell":"total-visible","share":1,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]},{"cell":"total-hidden","share":1.0,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[{"weight":1.0,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"length","answer":"def length(values):\n    return total(values) ** 0.5","digest":"af33923a9f717590.38b2e1ed7122b683","blank":false,"cells":[{"cell":"length-visible","share":1,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]},{"cell":"length-hidden","share":1.0,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[{"weight":1.0,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"facts","answer":"facts = {''Length'': 10.0, ''negative'': [''No'']}","digest":"c1ad83e665815453.6e3266471bd0021b","blank":false,"cells":[{"cell":"facts-hidden","share":1.0,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[{"weight":0.5,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""},{"weight":0.5,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"why","answer":"Signs cancel.","digest":"8b0369eefde0d884.e3b0c44298fc1c14","blank":false,"cells":[{"cell":"why","share":null,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]}]},{"notebook":"hw","question":"tidy","answer":"","digest":"6df70a4b9c5f83ff.5238f092d57554ce","blank":false,"cells":[{"cell":"tidy","share":null,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]}]}],"ended_with_number":[],"basis":{"edition":{"authored":"48259929abf2852a3b6867430cb5deaebfe4d72ddd4e890be52c566c06fa4a9d","code":"b12cd7a0fb72616f3aa8d04109f3f8a71e494cb152e1d55c33f281bbcc68d56c","models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","text":"97c5d0784c3705acd695c572ae17e4d1031369db1ce689aa485305ae54812b61","kit":"558270d7edb1","points":[["hw","total-visible",0.0],["hw","total-hidden",4.0],["hw","length-visible",0.0],["hw","length-hidden",4.0],["hw","facts-hidden",2.0],["hw","why",2.0],["hw","tidy",1.0]],"headings":[["hw","total","1. Squares"],["hw","length","2. Length"],["hw","facts","Two facts"],["hw","why","3. Why squares?"],["hw","tidy","4. Tidiness"]],"hints":{}},"trial":{"failed":[],"ends_with_score":[],"ends_with_verdict":[],"models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","conditions":"a6470afb8a924bb5eb71832123452bb744fa0922e65da3f7448e0258f503113d","ends_with_number":[],"dependencies":[]},"imports":["autograder","math","numpy"],"libraries":"8402d858afa90db66a6ac74ea1e39aa971b00539934d057b46d4b7ac59c83fab","dependencies":[],"settings":{"cell_timeout":["0d99aae3df50"],"notebook_timeout":["a01207769339"],"question_timeouts":["2925a7b52010"],"memory_mb":["2f7b0fc3d6dd"],"disk_mb":["19e9d1e05097"],"processes":["9782456255fe"],"readable":["2925a7b52010"],"environment":["2925a7b52010"],"kernel_name":["3ab190cc1597"],"kernel_arguments":["6af22f1bc2d9"],"ignored_stderr_pattern":["3ab190cc1597"],"instructor_modules":["6af22f1bc2d9"],"editable":["6af22f1bc2d9"],"seed":["29eeaa5bd2f0"],"ClearSolutions":["2925a7b52010"],"ClearHiddenTests":["2925a7b52010"],"ClearMarkScheme":["2925a7b52010"],"InstantiateTests":["2925a7b52010"],"LockCells":["2925a7b52010"],"readable_files":["2925a7b52010"]},"plan_digest":"21d3ce705cb1a4e59f93dd64c9fb21582c31da533e3fcb35fdfe9c098ac858cc"}}');
INSERT INTO "autograder_record" VALUES('hw','s_c',4,'975e4e073368d101f412297f887eb0b80bcfa000a04fab9c11c0b947efb681dc','4934b5e68ae393d34f591a130ff09d6e01d586279bb5c6d03ccdd5046cdc4c30','f40775ab5d04ac6ccdabafe4b82ef188f67f2d6631b2b8ec69d47deb1636b2d1','repaired','{"revision":"8e48319f9e084bce8efdb7d92998c1a9","checksum":244573173,"auto_score":10.0,"notes":[{"kind":"found_as","facts":{"file":"final.ipynb"},"causes":[],"notebook":""},{"kind":"repaired","facts":{"repair":"restored","cells":["setup"]},"causes":[],"notebook":""}],"questions":[{"notebook":"hw","question":"total","answer":"def total(values):\n    return sum(v * v for v in values)","digest":"8912a08bfce132c4.4450cb4303b19268","blank":false,"cells":[{"cell":"total-visible","share":1,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]},{"cell":"total-hidden","share":1.0,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[{"weight":1.0,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"length","answer":"def length(values):\n    return total(values) ** 0.5","digest":"af33923a9f717590.38b2e1ed7122b683","blank":false,"cells":[{"cell":"length-visible","share":1,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]},{"cell":"length-hidden","share":1.0,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[{"weight":1.0,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"facts","answer":"facts = {''Length'': 10.0, ''negative'': [''No'']}","digest":"c1ad83e665815453.6e3266471bd0021b","blank":false,"cells":[{"cell":"facts-hidden","share":1.0,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[{"weight":0.5,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""},{"weight":0.5,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"why","answer":"Signs cancel.","digest":"8b0369eefde0d884.e3b0c44298fc1c14","blank":false,"cells":[{"cell":"why","share":null,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]}]},{"notebook":"hw","question":"tidy","answer":"","digest":"6df70a4b9c5f83ff.5238f092d57554ce","blank":false,"cells":[{"cell":"tidy","share":null,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]}]}],"ended_with_number":[],"basis":{"edition":{"authored":"48259929abf2852a3b6867430cb5deaebfe4d72ddd4e890be52c566c06fa4a9d","code":"b12cd7a0fb72616f3aa8d04109f3f8a71e494cb152e1d55c33f281bbcc68d56c","models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","text":"97c5d0784c3705acd695c572ae17e4d1031369db1ce689aa485305ae54812b61","kit":"558270d7edb1","points":[["hw","total-visible",0.0],["hw","total-hidden",4.0],["hw","length-visible",0.0],["hw","length-hidden",4.0],["hw","facts-hidden",2.0],["hw","why",2.0],["hw","tidy",1.0]],"headings":[["hw","total","1. Squares"],["hw","length","2. Length"],["hw","facts","Two facts"],["hw","why","3. Why squares?"],["hw","tidy","4. Tidiness"]],"hints":{}},"trial":{"failed":[],"ends_with_score":[],"ends_with_verdict":[],"models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","conditions":"a6470afb8a924bb5eb71832123452bb744fa0922e65da3f7448e0258f503113d","ends_with_number":[],"dependencies":[]},"imports":["autograder","math","numpy"],"libraries":"8402d858afa90db66a6ac74ea1e39aa971b00539934d057b46d4b7ac59c83fab","dependencies":[],"settings":{"cell_timeout":["0d99aae3df50"],"notebook_timeout":["a01207769339"],"question_timeouts":["2925a7b52010"],"memory_mb":["2f7b0fc3d6dd"],"disk_mb":["19e9d1e05097"],"processes":["9782456255fe"],"readable":["2925a7b52010"],"environment":["2925a7b52010"],"kernel_name":["3ab190cc1597"],"kernel_arguments":["6af22f1bc2d9"],"ignored_stderr_pattern":["3ab190cc1597"],"instructor_modules":["6af22f1bc2d9"],"editable":["6af22f1bc2d9"],"seed":["29eeaa5bd2f0"],"ClearSolutions":["2925a7b52010"],"ClearHiddenTests":["2925a7b52010"],"ClearMarkScheme":["2925a7b52010"],"InstantiateTests":["2925a7b52010"],"LockCells":["2925a7b52010"],"readable_files":["2925a7b52010"]},"plan_digest":"70a5994d897906dde3a4005a15726861b9ac8b31d78755ac05f84ae9893e6051"}}');
INSERT INTO "autograder_record" VALUES('hw','s_d',4,'117384adcb2a2b9ebdf6d0a36f805aab92bf638bf1b81259f58d9e4a030aa5e8','4934b5e68ae393d34f591a130ff09d6e01d586279bb5c6d03ccdd5046cdc4c30','f40775ab5d04ac6ccdabafe4b82ef188f67f2d6631b2b8ec69d47deb1636b2d1','graded','{"revision":"23ded0b60bb841d1b905dea486b44e6a","checksum":1774353414,"auto_score":6.0,"notes":[],"questions":[{"notebook":"hw","question":"total","answer":"def total(values):\n    return sum(v * v for v in values)","digest":"8912a08bfce132c4.4450cb4303b19268","blank":false,"cells":[{"cell":"total-visible","share":1,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]},{"cell":"total-hidden","share":1.0,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[{"weight":1.0,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"length","answer":"def length(values):\n    return 1 / 0","digest":"5627c3831e1a623c.162784d5b175bc92","blank":false,"cells":[{"cell":"length-visible","share":0,"stated_points":null,"causes":[{"kind":"test_raised","facts":{"error":"ZeroDivisionError"},"entry":[]}],"mistakes":[],"details":[],"checks":[]},{"cell":"length-hidden","share":0.0,"stated_points":null,"causes":[{"kind":"call_raised","facts":{"name":"length","error":"ZeroDivisionError"},"entry":[]}],"mistakes":[],"details":[{"kind":"quoted","facts":{"text":"ZeroDivisionError: division by zero"},"entry":[]}],"checks":[{"weight":1.0,"passed":false,"causes":[{"kind":"call_raised","facts":{"name":"length","error":"ZeroDivisionError"},"entry":[]}],"details":[{"kind":"quoted","facts":{"text":"ZeroDivisionError: division by zero"},"entry":[]}],"name":"","example":{"tried":"import numpy as np\nprint(length(np.array([167.0, 145.0])))","expected":"221.165096704","got":"ZeroDivisionError: division by zero","line":"return 1 / 0","pattern":[],"notes":[]},"behaviour":"68ce49e5cadd"}]}]},{"notebook":"hw","question":"facts","answer":"facts = {''Length'': 10.0, ''negative'': [''No'']}","digest":"c1ad83e665815453.6e3266471bd0021b","blank":false,"cells":[{"cell":"facts-hidden","share":1.0,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[{"weight":0.5,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""},{"weight":0.5,"passed":true,"causes":[],"details":[],"name":"","example":null,"behaviour":""}]}]},{"notebook":"hw","question":"why","answer":"Signs cancel.","digest":"8b0369eefde0d884.e3b0c44298fc1c14","blank":false,"cells":[{"cell":"why","share":null,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]}]},{"notebook":"hw","question":"tidy","answer":"","digest":"1ea55ddcc96d8b18.09e1c4139f4ae7bb","blank":false,"cells":[{"cell":"tidy","share":null,"stated_points":null,"causes":[],"mistakes":[],"details":[],"checks":[]}]}],"ended_with_number":[],"basis":{"edition":{"authored":"48259929abf2852a3b6867430cb5deaebfe4d72ddd4e890be52c566c06fa4a9d","code":"b12cd7a0fb72616f3aa8d04109f3f8a71e494cb152e1d55c33f281bbcc68d56c","models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","text":"97c5d0784c3705acd695c572ae17e4d1031369db1ce689aa485305ae54812b61","kit":"558270d7edb1","points":[["hw","total-visible",0.0],["hw","total-hidden",4.0],["hw","length-visible",0.0],["hw","length-hidden",4.0],["hw","facts-hidden",2.0],["hw","why",2.0],["hw","tidy",1.0]],"headings":[["hw","total","1. Squares"],["hw","length","2. Length"],["hw","facts","Two facts"],["hw","why","3. Why squares?"],["hw","tidy","4. Tidiness"]],"hints":{}},"trial":{"failed":[],"ends_with_score":[],"ends_with_verdict":[],"models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","conditions":"a6470afb8a924bb5eb71832123452bb744fa0922e65da3f7448e0258f503113d","ends_with_number":[],"dependencies":[]},"imports":["autograder","math","numpy"],"libraries":"8402d858afa90db66a6ac74ea1e39aa971b00539934d057b46d4b7ac59c83fab","dependencies":[],"settings":{"cell_timeout":["0d99aae3df50"],"notebook_timeout":["a01207769339"],"question_timeouts":["2925a7b52010"],"memory_mb":["2f7b0fc3d6dd"],"disk_mb":["19e9d1e05097"],"processes":["9782456255fe"],"readable":["2925a7b52010"],"environment":["2925a7b52010"],"kernel_name":["3ab190cc1597"],"kernel_arguments":["6af22f1bc2d9"],"ignored_stderr_pattern":["3ab190cc1597"],"instructor_modules":["6af22f1bc2d9"],"editable":["6af22f1bc2d9"],"seed":["29eeaa5bd2f0"],"ClearSolutions":["2925a7b52010"],"ClearHiddenTests":["2925a7b52010"],"ClearMarkScheme":["2925a7b52010"],"InstantiateTests":["2925a7b52010"],"LockCells":["2925a7b52010"],"readable_files":["2925a7b52010"]},"plan_digest":"7cbcf573efbdcf486d960456b15187144301f2c8f7fdbe66f73860584b1464c2"}}');
INSERT INTO "autograder_record" VALUES('hw','s_e',4,'beb41b66847151632e19e80d39df47178d4e914e6427afc602fed1f6289d4bee','4934b5e68ae393d34f591a130ff09d6e01d586279bb5c6d03ccdd5046cdc4c30','f40775ab5d04ac6ccdabafe4b82ef188f67f2d6631b2b8ec69d47deb1636b2d1','review','{"revision":"eaf8ed7c57bf4465a470471b34d1409f","checksum":2373981106,"auto_score":null,"notes":[{"kind":"pdf_file","facts":{"file":"hw.ipynb"},"causes":[],"notebook":""}],"questions":[{"notebook":"hw","question":"total","answer":"","digest":"beb41b66847151632e19e80d39df47178d4e914e6427afc602fed1f6289d4bee","blank":false,"cells":[]},{"notebook":"hw","question":"length","answer":"","digest":"beb41b66847151632e19e80d39df47178d4e914e6427afc602fed1f6289d4bee","blank":false,"cells":[]},{"notebook":"hw","question":"facts","answer":"","digest":"beb41b66847151632e19e80d39df47178d4e914e6427afc602fed1f6289d4bee","blank":false,"cells":[]},{"notebook":"hw","question":"why","answer":"","digest":"beb41b66847151632e19e80d39df47178d4e914e6427afc602fed1f6289d4bee","blank":false,"cells":[]},{"notebook":"hw","question":"tidy","answer":"","digest":"beb41b66847151632e19e80d39df47178d4e914e6427afc602fed1f6289d4bee","blank":false,"cells":[]}],"ended_with_number":[],"basis":{"edition":{"authored":"48259929abf2852a3b6867430cb5deaebfe4d72ddd4e890be52c566c06fa4a9d","code":"b12cd7a0fb72616f3aa8d04109f3f8a71e494cb152e1d55c33f281bbcc68d56c","models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","text":"97c5d0784c3705acd695c572ae17e4d1031369db1ce689aa485305ae54812b61","kit":"558270d7edb1","points":[["hw","total-visible",0.0],["hw","total-hidden",4.0],["hw","length-visible",0.0],["hw","length-hidden",4.0],["hw","facts-hidden",2.0],["hw","why",2.0],["hw","tidy",1.0]],"headings":[["hw","total","1. Squares"],["hw","length","2. Length"],["hw","facts","Two facts"],["hw","why","3. Why squares?"],["hw","tidy","4. Tidiness"]],"hints":{}},"trial":{"failed":[],"ends_with_score":[],"ends_with_verdict":[],"models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","conditions":"a6470afb8a924bb5eb71832123452bb744fa0922e65da3f7448e0258f503113d","ends_with_number":[],"dependencies":[]},"imports":["autograder","math","numpy"],"libraries":"8402d858afa90db66a6ac74ea1e39aa971b00539934d057b46d4b7ac59c83fab","dependencies":[],"settings":{"cell_timeout":["0d99aae3df50"],"notebook_timeout":["a01207769339"],"question_timeouts":["2925a7b52010"],"memory_mb":["2f7b0fc3d6dd"],"disk_mb":["19e9d1e05097"],"processes":["9782456255fe"],"readable":["2925a7b52010"],"environment":["2925a7b52010"],"kernel_name":["3ab190cc1597"],"kernel_arguments":["6af22f1bc2d9"],"ignored_stderr_pattern":["3ab190cc1597"],"instructor_modules":["6af22f1bc2d9"],"editable":["6af22f1bc2d9"],"seed":["29eeaa5bd2f0"],"ClearSolutions":["2925a7b52010"],"ClearHiddenTests":["2925a7b52010"],"ClearMarkScheme":["2925a7b52010"],"InstantiateTests":["2925a7b52010"],"LockCells":["2925a7b52010"],"readable_files":["2925a7b52010"]},"plan_digest":"37451e49fc5117c31905fdb4abb4ad3ade74bb75cafb7fea1884efc1ec37f715"}}');
INSERT INTO "autograder_record" VALUES('hw','s_f',4,'d598269e9dedbdd4cbed715e50e6d9e77c37ff3e4d46327bd2f2462272607118','4934b5e68ae393d34f591a130ff09d6e01d586279bb5c6d03ccdd5046cdc4c30','f40775ab5d04ac6ccdabafe4b82ef188f67f2d6631b2b8ec69d47deb1636b2d1','review','{"revision":"78ddb4c265e049c88cf6e769d3c8ea47","checksum":1798936652,"auto_score":null,"notes":[{"kind":"bad_timestamp","facts":{},"causes":[{"kind":"quoted","facts":{"text":"It says ''yesterday-ish'', but it is not a date and time such as 2027-03-05 17:00."},"entry":[]}],"notebook":""}],"questions":[{"notebook":"hw","question":"total","answer":"","digest":"d598269e9dedbdd4cbed715e50e6d9e77c37ff3e4d46327bd2f2462272607118","blank":false,"cells":[]},{"notebook":"hw","question":"length","answer":"","digest":"d598269e9dedbdd4cbed715e50e6d9e77c37ff3e4d46327bd2f2462272607118","blank":false,"cells":[]},{"notebook":"hw","question":"facts","answer":"","digest":"d598269e9dedbdd4cbed715e50e6d9e77c37ff3e4d46327bd2f2462272607118","blank":false,"cells":[]},{"notebook":"hw","question":"why","answer":"","digest":"d598269e9dedbdd4cbed715e50e6d9e77c37ff3e4d46327bd2f2462272607118","blank":false,"cells":[]},{"notebook":"hw","question":"tidy","answer":"","digest":"d598269e9dedbdd4cbed715e50e6d9e77c37ff3e4d46327bd2f2462272607118","blank":false,"cells":[]}],"ended_with_number":[],"basis":{"edition":{"authored":"48259929abf2852a3b6867430cb5deaebfe4d72ddd4e890be52c566c06fa4a9d","code":"b12cd7a0fb72616f3aa8d04109f3f8a71e494cb152e1d55c33f281bbcc68d56c","models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","text":"97c5d0784c3705acd695c572ae17e4d1031369db1ce689aa485305ae54812b61","kit":"558270d7edb1","points":[["hw","total-visible",0.0],["hw","total-hidden",4.0],["hw","length-visible",0.0],["hw","length-hidden",4.0],["hw","facts-hidden",2.0],["hw","why",2.0],["hw","tidy",1.0]],"headings":[["hw","total","1. Squares"],["hw","length","2. Length"],["hw","facts","Two facts"],["hw","why","3. Why squares?"],["hw","tidy","4. Tidiness"]],"hints":{}},"trial":{"failed":[],"ends_with_score":[],"ends_with_verdict":[],"models":"66e001ccd96d7efb942a6bcdde2521d654ce9e5923fabcb7af82c9d74b657095","conditions":"a6470afb8a924bb5eb71832123452bb744fa0922e65da3f7448e0258f503113d","ends_with_number":[],"dependencies":[]},"imports":["autograder","math","numpy"],"libraries":"8402d858afa90db66a6ac74ea1e39aa971b00539934d057b46d4b7ac59c83fab","dependencies":[],"settings":{"cell_timeout":["0d99aae3df50"],"notebook_timeout":["a01207769339"],"question_timeouts":["2925a7b52010"],"memory_mb":["2f7b0fc3d6dd"],"disk_mb":["19e9d1e05097"],"processes":["9782456255fe"],"readable":["2925a7b52010"],"environment":["2925a7b52010"],"kernel_name":["3ab190cc1597"],"kernel_arguments":["6af22f1bc2d9"],"ignored_stderr_pattern":["3ab190cc1597"],"instructor_modules":["6af22f1bc2d9"],"editable":["6af22f1bc2d9"],"seed":["29eeaa5bd2f0"],"ClearSolutions":["2925a7b52010"],"ClearHiddenTests":["2925a7b52010"],"ClearMarkScheme":["2925a7b52010"],"InstantiateTests":["2925a7b52010"],"LockCells":["2925a7b52010"],"readable_files":["2925a7b52010"]},"plan_digest":"b24d8da41446040207455e07c39ef2dc0d0ca636b936ddd2d109280d44fabb48"}}');
CREATE TABLE autograder_retired (
	assignment VARCHAR(128) NOT NULL, 
	student VARCHAR(128) NOT NULL, 
	notebook VARCHAR(128) NOT NULL, 
	cell VARCHAR(128) NOT NULL, 
	manual_score FLOAT, 
	extra_credit FLOAT, 
	manual_comment TEXT
);
INSERT INTO "autograder_retired" VALUES('hw','s_a','hw','extra',0.5,NULL,NULL);
INSERT INTO "autograder_retired" VALUES('hw','s_a','hw','extra',NULL,NULL,'Kept aside.');
CREATE TABLE autograder_rubric (
	assignment VARCHAR(128) NOT NULL, 
	notebook VARCHAR(128) NOT NULL, 
	cell VARCHAR(128) NOT NULL, 
	boxes TEXT NOT NULL, 
	starts_full BOOLEAN NOT NULL, 
	scheme TEXT NOT NULL, 
	PRIMARY KEY (assignment, notebook, cell)
);
INSERT INTO "autograder_rubric" VALUES('hw','hw','why','[{"id": "i1", "points": 1.5, "words": "Mentions signs", "visible": false}, {"id": "i2", "points": 0.5, "words": "Gives an example", "visible": true}]',0,'');
CREATE TABLE autograder_ticks (
	assignment VARCHAR(128) NOT NULL, 
	notebook VARCHAR(128) NOT NULL, 
	cell VARCHAR(128) NOT NULL, 
	submission VARCHAR(32) NOT NULL, 
	ticked TEXT NOT NULL, 
	earlier TEXT NOT NULL, 
	PRIMARY KEY (assignment, notebook, cell, submission)
);
INSERT INTO "autograder_ticks" VALUES('hw','hw','why','3a2003522ece4747bc163d4e7365637b','{"ticks": ["i1"], "adjustment": 0, "score": 1.5, "auto": null, "listed": "", "marker": "ta", "at": "2027-03-10T09:00:00+00:00"}','[]');
CREATE TABLE base_cell (
	id VARCHAR(32) NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	notebook_id VARCHAR(32) NOT NULL, 
	type VARCHAR(50), 
	PRIMARY KEY (id), 
	UNIQUE (name, notebook_id, type), 
	FOREIGN KEY(notebook_id) REFERENCES notebook (id)
);
INSERT INTO "base_cell" VALUES('8bd5e72a415742e3b8850ccb04aed411','total','716e66d7076c4830a623663e3060dcad','SolutionCell');
INSERT INTO "base_cell" VALUES('acd01f2f221d4099b3aaef5c1bf16978','total-visible','716e66d7076c4830a623663e3060dcad','GradeCell');
INSERT INTO "base_cell" VALUES('4a22cbfddd9a458d848943bdf2a4c277','total-hidden','716e66d7076c4830a623663e3060dcad','GradeCell');
INSERT INTO "base_cell" VALUES('61fe5476280349c799b8b1ace5aada50','length','716e66d7076c4830a623663e3060dcad','SolutionCell');
INSERT INTO "base_cell" VALUES('f3f8a19a06024051bd9bf6c5bdb2ee41','length-visible','716e66d7076c4830a623663e3060dcad','GradeCell');
INSERT INTO "base_cell" VALUES('6265caa970254b179a8bc3e10c836f41','length-hidden','716e66d7076c4830a623663e3060dcad','GradeCell');
INSERT INTO "base_cell" VALUES('43f28ae4131b4823a408f585cd120e3a','facts','716e66d7076c4830a623663e3060dcad','SolutionCell');
INSERT INTO "base_cell" VALUES('e700e220a71a4c1ebadca39c5f560adb','facts-hidden','716e66d7076c4830a623663e3060dcad','GradeCell');
INSERT INTO "base_cell" VALUES('19fab9e90d17445ba34213aab3a92fb0','why','716e66d7076c4830a623663e3060dcad','SolutionCell');
INSERT INTO "base_cell" VALUES('24db83447112434f82da67c0a80a54a3','why','716e66d7076c4830a623663e3060dcad','GradeCell');
INSERT INTO "base_cell" VALUES('987b1cdab64449b7aa23e33f58eb21f5','tidy','716e66d7076c4830a623663e3060dcad','TaskCell');
CREATE TABLE comment (
	id VARCHAR(32) NOT NULL, 
	notebook_id VARCHAR(32), 
	cell_id VARCHAR(32), 
	auto_comment TEXT, 
	manual_comment TEXT, 
	PRIMARY KEY (id), 
	UNIQUE (cell_id, notebook_id), 
	FOREIGN KEY(notebook_id) REFERENCES submitted_notebook (id), 
	FOREIGN KEY(cell_id) REFERENCES base_cell (id)
);
INSERT INTO "comment" VALUES('a4e94dc5ccee4f078c6a94ff8c447f76','274d137b775441df86efa47121b4c249','8bd5e72a415742e3b8850ccb04aed411',NULL,NULL);
INSERT INTO "comment" VALUES('c568caabf06a453abc7f6f0ff724458e','274d137b775441df86efa47121b4c249','61fe5476280349c799b8b1ace5aada50',NULL,NULL);
INSERT INTO "comment" VALUES('6ef183afa99f4de6b9632fb292205689','274d137b775441df86efa47121b4c249','43f28ae4131b4823a408f585cd120e3a',NULL,NULL);
INSERT INTO "comment" VALUES('499dc17ddd0d497ebc7a0e4a3b6d5b59','274d137b775441df86efa47121b4c249','19fab9e90d17445ba34213aab3a92fb0',NULL,NULL);
INSERT INTO "comment" VALUES('eeb1dc83f563488faccab76580f90d77','274d137b775441df86efa47121b4c249','987b1cdab64449b7aa23e33f58eb21f5',NULL,NULL);
INSERT INTO "comment" VALUES('261c1e4e959f41b0ae9f2b535c1fbe5d','8f9f6144ce9a4c97a484e96f80e7488d','8bd5e72a415742e3b8850ccb04aed411',NULL,NULL);
INSERT INTO "comment" VALUES('e828a859976b4c1fa55461836f0d967e','8f9f6144ce9a4c97a484e96f80e7488d','61fe5476280349c799b8b1ace5aada50',NULL,NULL);
INSERT INTO "comment" VALUES('50d77164cddf4966b806f8a1e07b71af','8f9f6144ce9a4c97a484e96f80e7488d','43f28ae4131b4823a408f585cd120e3a',NULL,NULL);
INSERT INTO "comment" VALUES('398c37818e4c4561b33e7512bf73082d','8f9f6144ce9a4c97a484e96f80e7488d','19fab9e90d17445ba34213aab3a92fb0',NULL,NULL);
INSERT INTO "comment" VALUES('4d723bfd9f884ea4ad3986b69432c58c','8f9f6144ce9a4c97a484e96f80e7488d','987b1cdab64449b7aa23e33f58eb21f5',NULL,NULL);
INSERT INTO "comment" VALUES('45fa59e0303344c3828bb9a6114f43d2','3fc5f52633ca41fab34c567e84d4d2da','8bd5e72a415742e3b8850ccb04aed411',NULL,NULL);
INSERT INTO "comment" VALUES('1f9aee00ab534e788798fd340cb5d6c7','3fc5f52633ca41fab34c567e84d4d2da','61fe5476280349c799b8b1ace5aada50',NULL,NULL);
INSERT INTO "comment" VALUES('a2c11ff67e4e4a50a6d26ea4377fdb15','3fc5f52633ca41fab34c567e84d4d2da','43f28ae4131b4823a408f585cd120e3a',NULL,NULL);
INSERT INTO "comment" VALUES('0fe862d218d9436b838c6681bf5f6208','3fc5f52633ca41fab34c567e84d4d2da','19fab9e90d17445ba34213aab3a92fb0',NULL,NULL);
INSERT INTO "comment" VALUES('324f760143de461b815837efc9e812af','3fc5f52633ca41fab34c567e84d4d2da','987b1cdab64449b7aa23e33f58eb21f5',NULL,NULL);
INSERT INTO "comment" VALUES('4edcf31abdea47eda1029ea8fbbc29d8','a7eb62b8e1aa462e98bef9ca56350de6','8bd5e72a415742e3b8850ccb04aed411',NULL,NULL);
INSERT INTO "comment" VALUES('abcfae95c3a246d6bf9c7e742f247544','a7eb62b8e1aa462e98bef9ca56350de6','61fe5476280349c799b8b1ace5aada50',NULL,NULL);
INSERT INTO "comment" VALUES('08d17856ed1347c3a24168d44b7dd466','a7eb62b8e1aa462e98bef9ca56350de6','43f28ae4131b4823a408f585cd120e3a',NULL,NULL);
INSERT INTO "comment" VALUES('cd686b7bf53444308f1d68d56c2ac74f','a7eb62b8e1aa462e98bef9ca56350de6','19fab9e90d17445ba34213aab3a92fb0',NULL,NULL);
INSERT INTO "comment" VALUES('ac7cc855d5a54e9cbcb07e576adecf90','a7eb62b8e1aa462e98bef9ca56350de6','987b1cdab64449b7aa23e33f58eb21f5',NULL,NULL);
INSERT INTO "comment" VALUES('7bfa6b79d8f24a67b00b2f1cb685978b','8fb4f9a306144951ad99b5356c4909cb','8bd5e72a415742e3b8850ccb04aed411',NULL,NULL);
INSERT INTO "comment" VALUES('ec9be6168a2c4ef7b120b6e590cbbc94','8fb4f9a306144951ad99b5356c4909cb','61fe5476280349c799b8b1ace5aada50',NULL,NULL);
INSERT INTO "comment" VALUES('45051945651c4597a513965edde9436a','8fb4f9a306144951ad99b5356c4909cb','43f28ae4131b4823a408f585cd120e3a',NULL,NULL);
INSERT INTO "comment" VALUES('6b6ac67c44074cc685a86803a6d687fa','8fb4f9a306144951ad99b5356c4909cb','19fab9e90d17445ba34213aab3a92fb0',NULL,NULL);
INSERT INTO "comment" VALUES('c82bc6854c5a44eeb010c9188f78cbf9','8fb4f9a306144951ad99b5356c4909cb','987b1cdab64449b7aa23e33f58eb21f5',NULL,NULL);
INSERT INTO "comment" VALUES('cffc670473eb4b11ab2ce89c80a7c2a2','8301d38057f74a1fb808dba9e28d5fda','8bd5e72a415742e3b8850ccb04aed411',NULL,'Square them.');
INSERT INTO "comment" VALUES('c7fc44e0ae274b5d883806d08bde6958','8301d38057f74a1fb808dba9e28d5fda','61fe5476280349c799b8b1ace5aada50',NULL,NULL);
INSERT INTO "comment" VALUES('dfbbbda5f31e4687b47172aa7749115b','8301d38057f74a1fb808dba9e28d5fda','43f28ae4131b4823a408f585cd120e3a',NULL,NULL);
INSERT INTO "comment" VALUES('3fd6fad88fc94591b4f6198c15d97dd8','8301d38057f74a1fb808dba9e28d5fda','19fab9e90d17445ba34213aab3a92fb0',NULL,'Nearly.');
INSERT INTO "comment" VALUES('917650851525453c80da7221fdfd2735','8301d38057f74a1fb808dba9e28d5fda','987b1cdab64449b7aa23e33f58eb21f5',NULL,'Neat.');
CREATE TABLE course (
	id VARCHAR(128) NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (id)
);
INSERT INTO "course" VALUES('test');
INSERT INTO "course" VALUES('default_course');
CREATE TABLE grade (
	id VARCHAR(32) NOT NULL, 
	notebook_id VARCHAR(32), 
	cell_id VARCHAR(32), 
	auto_score FLOAT, 
	manual_score FLOAT, 
	extra_credit FLOAT, 
	needs_manual_grade BOOLEAN NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (cell_id, notebook_id), 
	FOREIGN KEY(notebook_id) REFERENCES submitted_notebook (id), 
	FOREIGN KEY(cell_id) REFERENCES base_cell (id)
);
INSERT INTO "grade" VALUES('24f03919e64844e5b25b08fa73753519','274d137b775441df86efa47121b4c249','acd01f2f221d4099b3aaef5c1bf16978',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('76e550fa27334f10a8b86c12c5436a69','274d137b775441df86efa47121b4c249','4a22cbfddd9a458d848943bdf2a4c277',4.0,NULL,0.25,0);
INSERT INTO "grade" VALUES('218a06def90244eeb126aeb02ef18746','274d137b775441df86efa47121b4c249','f3f8a19a06024051bd9bf6c5bdb2ee41',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('d8cfff8e87d54f1eafee79052777aada','274d137b775441df86efa47121b4c249','6265caa970254b179a8bc3e10c836f41',4.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('6cc90b4f33a840799bac845c8b21ad0e','274d137b775441df86efa47121b4c249','e700e220a71a4c1ebadca39c5f560adb',2.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('0d24f587ce4744b6a321caf8842e21c3','274d137b775441df86efa47121b4c249','24db83447112434f82da67c0a80a54a3',NULL,2.0,NULL,0);
INSERT INTO "grade" VALUES('56e64ae0938e41aaaff135638cb29ca7','274d137b775441df86efa47121b4c249','987b1cdab64449b7aa23e33f58eb21f5',NULL,0.5,NULL,0);
INSERT INTO "grade" VALUES('74eeb41739c04eca92571a797705ae3b','8f9f6144ce9a4c97a484e96f80e7488d','acd01f2f221d4099b3aaef5c1bf16978',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('9e6e073b121744baa722efbf4843f272','8f9f6144ce9a4c97a484e96f80e7488d','4a22cbfddd9a458d848943bdf2a4c277',4.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('b6ad093036ce406b8412ca10a9d7cc34','8f9f6144ce9a4c97a484e96f80e7488d','f3f8a19a06024051bd9bf6c5bdb2ee41',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('5b311659db12474b8cd980a5d5f6a470','8f9f6144ce9a4c97a484e96f80e7488d','6265caa970254b179a8bc3e10c836f41',4.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('3f9073154cc44850a3930cca98b13a07','8f9f6144ce9a4c97a484e96f80e7488d','e700e220a71a4c1ebadca39c5f560adb',2.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('5fce8fd19e964861b9ff225c63e19e35','8f9f6144ce9a4c97a484e96f80e7488d','24db83447112434f82da67c0a80a54a3',NULL,NULL,NULL,1);
INSERT INTO "grade" VALUES('9d98a6beef21451d8723267e6ca38534','8f9f6144ce9a4c97a484e96f80e7488d','987b1cdab64449b7aa23e33f58eb21f5',NULL,NULL,NULL,1);
INSERT INTO "grade" VALUES('db8547b1621c4d349c56dbfa7070abd3','3fc5f52633ca41fab34c567e84d4d2da','acd01f2f221d4099b3aaef5c1bf16978',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('7702fd227dcd4d62b09528fdac5806e0','3fc5f52633ca41fab34c567e84d4d2da','4a22cbfddd9a458d848943bdf2a4c277',4.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('44accd65faca4d52b8f746e834ea8e26','3fc5f52633ca41fab34c567e84d4d2da','f3f8a19a06024051bd9bf6c5bdb2ee41',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('da6b827a048e4667b64956acdc061840','3fc5f52633ca41fab34c567e84d4d2da','6265caa970254b179a8bc3e10c836f41',0.0,1.0,NULL,0);
INSERT INTO "grade" VALUES('47c8b36135a44cfba7227279cbc9ce38','3fc5f52633ca41fab34c567e84d4d2da','e700e220a71a4c1ebadca39c5f560adb',2.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('b16d1d4dff214d5085e307a6204f6fc7','3fc5f52633ca41fab34c567e84d4d2da','24db83447112434f82da67c0a80a54a3',NULL,NULL,NULL,1);
INSERT INTO "grade" VALUES('aa197f4820e9447ebc5f7a34c89781bd','3fc5f52633ca41fab34c567e84d4d2da','987b1cdab64449b7aa23e33f58eb21f5',NULL,NULL,NULL,1);
INSERT INTO "grade" VALUES('76f4429d62ff44909ee960b5adeac234','a7eb62b8e1aa462e98bef9ca56350de6','acd01f2f221d4099b3aaef5c1bf16978',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('b050fdb0934d4ddf8aea4afbfd99b67f','a7eb62b8e1aa462e98bef9ca56350de6','4a22cbfddd9a458d848943bdf2a4c277',NULL,4.0,NULL,0);
INSERT INTO "grade" VALUES('fd0f97a9471543ab8c9de84d992d9b0f','a7eb62b8e1aa462e98bef9ca56350de6','f3f8a19a06024051bd9bf6c5bdb2ee41',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('c06138f7f3c54dbb8fa091ffebea4118','a7eb62b8e1aa462e98bef9ca56350de6','6265caa970254b179a8bc3e10c836f41',NULL,3.0,NULL,0);
INSERT INTO "grade" VALUES('45d0dfbf2c9a471b989800d5fe289522','a7eb62b8e1aa462e98bef9ca56350de6','e700e220a71a4c1ebadca39c5f560adb',NULL,2.0,NULL,0);
INSERT INTO "grade" VALUES('d0f0d53b5dbe40c0b6e3b49eb72fe81d','a7eb62b8e1aa462e98bef9ca56350de6','24db83447112434f82da67c0a80a54a3',NULL,1.0,NULL,0);
INSERT INTO "grade" VALUES('a2295b7f5e814178ad16c23e4d7f2312','a7eb62b8e1aa462e98bef9ca56350de6','987b1cdab64449b7aa23e33f58eb21f5',NULL,1.0,NULL,0);
INSERT INTO "grade" VALUES('f455ccfc17a8423d956ea374d4d331fc','8fb4f9a306144951ad99b5356c4909cb','acd01f2f221d4099b3aaef5c1bf16978',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('546dac140241402a8fe1320c6284acb1','8fb4f9a306144951ad99b5356c4909cb','4a22cbfddd9a458d848943bdf2a4c277',NULL,NULL,NULL,1);
INSERT INTO "grade" VALUES('abed4814819941d7a1fedab43c97fbbf','8fb4f9a306144951ad99b5356c4909cb','f3f8a19a06024051bd9bf6c5bdb2ee41',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('b9f24bd46a5d4a40991fbf86565ff93e','8fb4f9a306144951ad99b5356c4909cb','6265caa970254b179a8bc3e10c836f41',NULL,NULL,NULL,1);
INSERT INTO "grade" VALUES('8a4c9793f5704e3788b21d8434793f86','8fb4f9a306144951ad99b5356c4909cb','e700e220a71a4c1ebadca39c5f560adb',NULL,NULL,NULL,1);
INSERT INTO "grade" VALUES('b2a2ad6d67bf459bbdd78414228163a3','8fb4f9a306144951ad99b5356c4909cb','24db83447112434f82da67c0a80a54a3',NULL,NULL,NULL,1);
INSERT INTO "grade" VALUES('128101f303f540bf9e0e0e80729b1176','8fb4f9a306144951ad99b5356c4909cb','987b1cdab64449b7aa23e33f58eb21f5',NULL,NULL,NULL,1);
INSERT INTO "grade" VALUES('bcd4c3fda6e74ad288e342d210f08162','8301d38057f74a1fb808dba9e28d5fda','acd01f2f221d4099b3aaef5c1bf16978',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('8765c76d9da04087a8aabb5b660d8b71','8301d38057f74a1fb808dba9e28d5fda','4a22cbfddd9a458d848943bdf2a4c277',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('dc30985a538b4cc4928e3cacfbe3c96a','8301d38057f74a1fb808dba9e28d5fda','f3f8a19a06024051bd9bf6c5bdb2ee41',0.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('05d1d99ff17e4f6ca5534c828e6dd068','8301d38057f74a1fb808dba9e28d5fda','6265caa970254b179a8bc3e10c836f41',4.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('3a3f4d0084294839b4e7b5e00ff24ec8','8301d38057f74a1fb808dba9e28d5fda','e700e220a71a4c1ebadca39c5f560adb',1.0,NULL,NULL,0);
INSERT INTO "grade" VALUES('952dfc7a152a4487b3fed8efbd594e7d','8301d38057f74a1fb808dba9e28d5fda','24db83447112434f82da67c0a80a54a3',NULL,1.5,NULL,0);
INSERT INTO "grade" VALUES('a7b6e0d1735e401698b131971cc513bf','8301d38057f74a1fb808dba9e28d5fda','987b1cdab64449b7aa23e33f58eb21f5',NULL,1.0,NULL,0);
CREATE TABLE grade_cells (
	id VARCHAR(32) NOT NULL, 
	max_score FLOAT NOT NULL, 
	cell_type VARCHAR(8) NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(id) REFERENCES base_cell (id)
);
INSERT INTO "grade_cells" VALUES('acd01f2f221d4099b3aaef5c1bf16978',0.0,'code');
INSERT INTO "grade_cells" VALUES('4a22cbfddd9a458d848943bdf2a4c277',4.0,'code');
INSERT INTO "grade_cells" VALUES('f3f8a19a06024051bd9bf6c5bdb2ee41',0.0,'code');
INSERT INTO "grade_cells" VALUES('6265caa970254b179a8bc3e10c836f41',4.0,'code');
INSERT INTO "grade_cells" VALUES('e700e220a71a4c1ebadca39c5f560adb',2.0,'code');
INSERT INTO "grade_cells" VALUES('24db83447112434f82da67c0a80a54a3',2.0,'markdown');
CREATE TABLE notebook (
	id VARCHAR(32) NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	assignment_id VARCHAR(32), 
	kernelspec VARCHAR(1024), 
	PRIMARY KEY (id), 
	UNIQUE (name, assignment_id), 
	FOREIGN KEY(assignment_id) REFERENCES assignment (id)
);
INSERT INTO "notebook" VALUES('716e66d7076c4830a623663e3060dcad','hw','70281711106b4dd0b723a2b1ba7b8b24','{"name": "python3", "display_name": "python3", "language": "python"}');
CREATE TABLE solution_cells (
	id VARCHAR(32) NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(id) REFERENCES base_cell (id)
);
INSERT INTO "solution_cells" VALUES('8bd5e72a415742e3b8850ccb04aed411');
INSERT INTO "solution_cells" VALUES('61fe5476280349c799b8b1ace5aada50');
INSERT INTO "solution_cells" VALUES('43f28ae4131b4823a408f585cd120e3a');
INSERT INTO "solution_cells" VALUES('19fab9e90d17445ba34213aab3a92fb0');
CREATE TABLE source_cell (
	id VARCHAR(32) NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	cell_type VARCHAR(8) NOT NULL, 
	locked BOOLEAN NOT NULL, 
	source TEXT, 
	checksum VARCHAR(128), 
	notebook_id VARCHAR(32), 
	PRIMARY KEY (id), 
	UNIQUE (name, notebook_id), 
	FOREIGN KEY(notebook_id) REFERENCES notebook (id)
);
INSERT INTO "source_cell" VALUES('637c05cf482b4a22bdd5bd0af8cc1435','setup','code',1,'import numpy as np','349b3297aacb5fd09d22117940a10469','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('f32e13a412dd47b586be3ece3d8a270d','total','code',0,'def total(values):
    # YOUR CODE HERE
    raise NotImplementedError()','778ed66cbc7ee998b7cb2aee22d5e575','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('749412067bc84fb3bbc3ef2e3baa9347','total-visible','code',1,'np.testing.assert_allclose(total(np.array([1.0, 2.0])), 5)','60b2eaf39f958d38a7a5bc35bc74c64d','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('85fa4db1094342f4882aed266a84010c','total-hidden','code',1,'# Hidden checks run here.
### BEGIN HIDDEN TESTS
from autograder import check, check_answer, check_property, reference
ref = reference(''sums'')
check(total, against=ref.total, on=ref.cases)
### END HIDDEN TESTS','db9a448452dfeb1adbb3657c6b0ad501','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('f83b30a4c1ca4050a288d05550c6a8d9','length','code',0,'def length(values):
    # YOUR CODE HERE
    raise NotImplementedError()','97eeb860b518eda0ba303f64064b2e68','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('e25fabea2b134bc38dd56413aba9d733','length-visible','code',1,'np.testing.assert_allclose(length(np.array([3.0, 4.0])), 5)','d8f50bf785f4eb8755dab3a8cc039120','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('69e28307c6e74786a80742c6e908586d','length-hidden','code',1,'# Hidden checks run here.
### BEGIN HIDDEN TESTS
from autograder import check, check_answer, check_property, reference
ref = reference(''sums'')
check(length, against=ref.length, on=ref.cases)
### END HIDDEN TESTS','5123461e50b86f0fc00e281a47512f46','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('9d350f08fd3a4d71abf2eab937475f68','facts','code',0,'# YOUR CODE HERE
raise NotImplementedError()','99e6b33142fe89ffc186ce4168e72dba','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('0aca51e8ec3044b2b01be9bd25609a68','facts-hidden','code',1,'# Hidden checks run here.
### BEGIN HIDDEN TESTS
from autograder import check, check_answer, check_property, reference
ref = reference(''sums'')
check_answer(facts, ref.FACTS)
### END HIDDEN TESTS','c2b6aeb58fa8f1a9953098884d975218','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('c5efd5f79a3d485599b3006c9cae8242','why','markdown',0,'YOUR ANSWER HERE','91ce647a1fea1c5e62da5f8372244719','716e66d7076c4830a623663e3060dcad');
INSERT INTO "source_cell" VALUES('14bdc783aa544d84a36101a40886018b','tidy','markdown',1,'### 4. Tidiness (1 point)

Keep the notebook tidy.','d53d8a3f89c4b400295e817c89784d99','716e66d7076c4830a623663e3060dcad');
CREATE TABLE student (
	id VARCHAR(128) NOT NULL, 
	first_name VARCHAR(128), 
	last_name VARCHAR(128), 
	email VARCHAR(128), 
	lms_user_id VARCHAR(128), 
	PRIMARY KEY (id)
);
INSERT INTO "student" VALUES('s_a','Student','A',NULL,NULL);
INSERT INTO "student" VALUES('s_b','Student','B',NULL,NULL);
INSERT INTO "student" VALUES('s_c','Student','C',NULL,NULL);
INSERT INTO "student" VALUES('s_d','Student','D',NULL,NULL);
INSERT INTO "student" VALUES('s_e','Student','E',NULL,NULL);
INSERT INTO "student" VALUES('s_g','Student','G',NULL,NULL);
INSERT INTO "student" VALUES('s_f',NULL,NULL,NULL,NULL);
CREATE TABLE submitted_assignment (
	id VARCHAR(32) NOT NULL, 
	assignment_id VARCHAR(32), 
	student_id VARCHAR(128), 
	timestamp DATETIME, 
	extension DATETIME, 
	PRIMARY KEY (id), 
	UNIQUE (assignment_id, student_id), 
	FOREIGN KEY(assignment_id) REFERENCES assignment (id), 
	FOREIGN KEY(student_id) REFERENCES student (id)
);
INSERT INTO "submitted_assignment" VALUES('371ed774e61f43a882b16e0679ce63ac','70281711106b4dd0b723a2b1ba7b8b24','s_b','2027-03-06 14:00:00.000000',NULL);
INSERT INTO "submitted_assignment" VALUES('c46192b098d6426fb0455a699602c0c8','70281711106b4dd0b723a2b1ba7b8b24','s_c','2027-03-07 14:00:00.000000','1970-01-03 00:00:00.000000');
INSERT INTO "submitted_assignment" VALUES('e6cd556d9c024fd5ace38c87513177e7','70281711106b4dd0b723a2b1ba7b8b24','s_d','2027-03-08 14:00:00.000000','1970-01-06 00:00:00.000000');
INSERT INTO "submitted_assignment" VALUES('303ac535c8944a8a9603c9c8e9807a4f','70281711106b4dd0b723a2b1ba7b8b24','s_f',NULL,NULL);
INSERT INTO "submitted_assignment" VALUES('4993137791144612ad52ab2917f08425','70281711106b4dd0b723a2b1ba7b8b24','s_e','2027-03-05 15:00:00.000000',NULL);
INSERT INTO "submitted_assignment" VALUES('3a2003522ece4747bc163d4e7365637b','70281711106b4dd0b723a2b1ba7b8b24','s_a','2027-03-05 21:00:00.000000',NULL);
CREATE TABLE submitted_notebook (
	id VARCHAR(32) NOT NULL, 
	assignment_id VARCHAR(32), 
	notebook_id VARCHAR(32), 
	flagged BOOLEAN, 
	late_submission_penalty FLOAT, 
	PRIMARY KEY (id), 
	UNIQUE (notebook_id, assignment_id), 
	FOREIGN KEY(assignment_id) REFERENCES submitted_assignment (id), 
	FOREIGN KEY(notebook_id) REFERENCES notebook (id)
);
INSERT INTO "submitted_notebook" VALUES('274d137b775441df86efa47121b4c249','371ed774e61f43a882b16e0679ce63ac','716e66d7076c4830a623663e3060dcad',0,1.275);
INSERT INTO "submitted_notebook" VALUES('8f9f6144ce9a4c97a484e96f80e7488d','c46192b098d6426fb0455a699602c0c8','716e66d7076c4830a623663e3060dcad',0,NULL);
INSERT INTO "submitted_notebook" VALUES('3fc5f52633ca41fab34c567e84d4d2da','e6cd556d9c024fd5ace38c87513177e7','716e66d7076c4830a623663e3060dcad',0,NULL);
INSERT INTO "submitted_notebook" VALUES('a7eb62b8e1aa462e98bef9ca56350de6','303ac535c8944a8a9603c9c8e9807a4f','716e66d7076c4830a623663e3060dcad',1,NULL);
INSERT INTO "submitted_notebook" VALUES('8fb4f9a306144951ad99b5356c4909cb','4993137791144612ad52ab2917f08425','716e66d7076c4830a623663e3060dcad',1,NULL);
INSERT INTO "submitted_notebook" VALUES('8301d38057f74a1fb808dba9e28d5fda','3a2003522ece4747bc163d4e7365637b','716e66d7076c4830a623663e3060dcad',0,NULL);
CREATE TABLE task_cells (
	id VARCHAR(32) NOT NULL, 
	max_score FLOAT NOT NULL, 
	cell_type VARCHAR(8) NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(id) REFERENCES base_cell (id)
);
INSERT INTO "task_cells" VALUES('987b1cdab64449b7aa23e33f58eb21f5',1.0,'markdown');
COMMIT;
